"""Training the networks: the only code that imports PyTorch."""

from clickrank.errors import check_extra

check_extra("neural", "A neural ranker", "torch")
