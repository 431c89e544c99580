"""The linear rankers and the factorisation machine: `logistic`, `ranksvm`, `ftrl` and `ffm`."""
