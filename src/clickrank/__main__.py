"""`python -m clickrank`."""

from clickrank.cli import main

main()
