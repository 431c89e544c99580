"""Neural rankers. Each network is written once, against `network.Layers`.

`training` runs it in PyTorch. Everything outside `training` needs only NumPy, so a saved model scores without PyTorch.
"""
