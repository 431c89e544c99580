"""Trains the network of `benchmarks.neural_speed` without clickrank, and prints the rows trained on in a second.

Arguments: the peer, a file with the prepared rows, the batch size and the threads.
"""

import sys
import time

import numpy as np
import torch
from torch import nn

HIDDEN, EMBEDDING = (128, 64), 8


class Network(nn.Module):
    """clickrank's `mlp`: two hidden layers, and a linear path beside them."""

    def __init__(self, width):
        super().__init__()
        first, second = HIDDEN
        self.tower = nn.Sequential(nn.Linear(width, first), nn.ReLU(), nn.Linear(first, second), nn.ReLU())
        self.head, self.linear = nn.Linear(second, 1), nn.Linear(width, 1)

    def forward(self, x):
        return (self.head(self.tower(x)) + self.linear(x))[:, 0]


def bare(numbers, codes, click, batch):
    """Ready tensors, one embedding table and fused Adam."""
    sizes = codes.max(0) + 1
    numbers, codes, click = map(torch.from_numpy, (numbers, codes + np.cumsum(sizes) - sizes, click))
    table, network = nn.Embedding(sizes.sum(), EMBEDDING), Network(numbers.shape[1] + EMBEDDING * len(sizes))
    optimiser = torch.optim.Adam([*table.parameters(), *network.parameters()], fused=True)

    def one_pass(count):
        for rows in torch.randperm(count).split(batch):
            x = torch.cat((numbers.index_select(0, rows), table(codes.index_select(0, rows)).flatten(1)), 1)
            loss = nn.functional.binary_cross_entropy_with_logits(network(x), click.index_select(0, rows))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()

    return one_pass


def rechub(numbers, codes, click, batch):
    """torch-rechub's embedding layer, loader and trainer. It gets NumPy columns, which load faster than pandas."""
    from torch_rechub.basic.features import DenseFeature, SparseFeature
    from torch_rechub.basic.layers import EmbeddingLayer
    from torch_rechub.trainers import CTRTrainer
    from torch_rechub.utils.data import DataGenerator

    columns = {f"f{at}": column.copy() for at, column in enumerate(numbers.T)}
    features = [DenseFeature(name) for name in columns]
    for at, column in enumerate(codes.T):
        columns[f"c{at}"] = column.copy()
        features.append(SparseFeature(f"c{at}", int(column.max()) + 1, EMBEDDING))

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.embedding = EmbeddingLayer(features)
            self.network = Network(numbers.shape[1] + EMBEDDING * codes.shape[1])

        def forward(self, x):
            return torch.sigmoid(self.network(self.embedding(x, features, squeeze_dim=True)))

    trainer = CTRTrainer(Model())

    def one_pass(count):
        loader = DataGenerator(columns, click[:count]).generate_dataloader(
            columns, click, columns, click, batch_size=batch
        )
        trainer.train_one_epoch(loader[0])

    return one_pass


if __name__ == "__main__":
    peer, path, batch, threads = sys.argv[1], sys.argv[2], *map(int, sys.argv[3:])
    torch.set_num_threads(threads)
    rows = np.load(path)
    count, train = len(rows["click"]), globals()[peer](rows["numbers"], rows["codes"], rows["click"], batch)
    train(10 * batch)
    began, passes = time.perf_counter(), 0
    while time.perf_counter() - began < 1.5:
        train(count)
        passes += 1
    print(passes * count / (time.perf_counter() - began))
