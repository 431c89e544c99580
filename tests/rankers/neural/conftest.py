from importlib.util import find_spec

import pytest

import clickrank

collect_ignore_glob = [] if find_spec("torch") else ["test_*.py"]


@pytest.fixture(scope="session")
def world():
    """Production is poor, so a model that imitates it shows."""
    return clickrank.simulate(
        2000, 5, length=8, features=4, categorical=1, missing=0.1, relevance="linear", skill=0.1,
        shuffled=0.2, click_scale=0.9, visitors=40, days=7,
    )  # fmt: skip


@pytest.fixture(scope="session")
def unseen(world):
    return world.unseen(300)


@pytest.fixture(scope="session")
def fit(world):
    """A quick fit, by default of `mlp` on the world's log."""

    def quickly(log=world.log, **options):
        return clickrank.fit(log, **{"ranker": "mlp", "epochs": 2, "hidden": [16, 8], "threads": 1, **options})

    return quickly
