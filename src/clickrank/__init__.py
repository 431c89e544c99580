"""Unbiased learning to rank: measure the position bias in a click log and train a ranker that is free of it.

Names are imported on first use, so that importing the package costs nothing.
"""

__version__ = "0.1.0"
