"""RankNet (Burges et al., ICML 2005) and LambdaRank: the tower on whole lists, with the boosted rankers' lambdas."""

from dataclasses import replace
from functools import partial

import numpy as np
from torch import Tensor

from clickrank.progress import advance
from clickrank.rankers.lambdamart import lambdas
from clickrank.rankers.neural.inputs import Inputs
from clickrank.rankers.neural.network import outputs
from clickrank.rankers.neural.scorer import Blend
from clickrank.rankers.neural.training.layers import TorchLayers
from clickrank.rankers.neural.training.loop import fit_network
from clickrank.rankers.neural.training.options import Options
from clickrank.rankers.neural.training.rows import Batch, Rows
from clickrank.rankers.task import Task, Trained
from clickrank.trees.examples import sample

BY_ROW = ("gain", "win", "lose", "offset", "kind")  # the fields of `Lambdas` that can have a value for each row
TIE_NOISE = 1e-6  # an untrained network scores all rows alike, and must not be credited with the logged order


def train_ranknet(task: Task) -> Trained:
    return _train(task, "ranknet")


def train_lambdarank(task: Task) -> Trained:
    return _train(task, "lambdarank")


def _train(task: Task, ranker: str) -> Trained:
    make = partial(PairLoss, ranker=ranker, options=Options.of(task))
    advance("Reading features")
    loss = make(task)
    layers, training = fit_network(task, loss, partial(make, inputs=loss.rows.inputs))
    return Trained(loss.rows.scorer(layers, loss.shape, Blend([0.0])), training)


class PairLoss:
    measure = "pair loss"

    def __init__(self, task: Task, ranker: str, options: Options, inputs: Inputs | None = None) -> None:
        examples = sample(task.log, task.weighted_worth, task.exposure, task.settings.seed)
        self.ranker, self.rows = ranker, Rows.of(task.log, options, examples.rows, examples.starts, inputs)
        self.shape, self.pairs = self.rows.shape(), lambdas(task, examples)
        if ranker == "ranknet":
            self.pairs.metric = "pairs"
        self.noise = TIE_NOISE * np.random.default_rng(0).random(len(examples.rows))

    def __call__(self, layers: TorchLayers, batch: Batch) -> Tensor:
        scores: Tensor = outputs(layers, self.shape, *self.rows.features(self.rows.tensor(batch.rows)))[:, 0]
        own = {name: values[batch.rows] for name in BY_ROW if np.ndim(values := getattr(self.pairs, name))}
        plain = scores.detach().cpu().numpy() + self.noise[batch.rows]
        gradient, _, loss, _ = replace(self.pairs, starts=batch.starts, **own).sums(plain, with_losses=True)
        # This has the kernel's loss as its value, and the kernel's lambdas as its gradient.
        return (float(loss.sum()) + (scores - scores.detach()) @ self.rows.tensor(gradient)) / len(scores)
