import os
import subprocess
import sys
from contextlib import contextmanager

import polars as pl
import pytest

import clickrank


@pytest.fixture(scope="session")
def table():
    """A log with every kind of feature, whose item id has a name of its own."""
    options = {"features": 4, "categorical": 2, "missing": 0.1, "queries": 60, "visitors": 40, "days": 3}
    table = clickrank.simulate(lists=800, length=8, shuffled=0.3, seed=1, **options).table
    tags = pl.concat_list(pl.when(pl.col("f1") > 0).then(pl.lit("new")), pl.format("size {}", pl.col("item_id") % 3))
    return table.with_columns(tags=tags.list.drop_nulls()).rename({"item_id": "sku"})


@pytest.fixture(scope="session")
def log(table):
    return clickrank.read_log(table, item_id="sku")


@pytest.fixture(scope="session")
def model(log):
    return clickrank.fit(log, trees=10)


@pytest.fixture(scope="session")
def frame(table, model):
    """Twelve candidates."""
    return table.unique("sku", maintain_order=True).select("sku", *model.features)[:12]


@pytest.fixture(scope="session")
def running():
    """Runs `clickrank serve` on a free loopback port, and gives a client of it."""
    httpx = pytest.importorskip("httpx")

    @contextmanager
    def running(*arguments, **variables):
        command = [sys.executable, "-m", "clickrank", "serve", *map(str, arguments), "--port", "0"]
        environment = os.environ | {"CLICKRANK_TOKEN": ""} | variables
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
            try:
                url = process.stdout.readline().removeprefix("Serving on ").strip()
                assert url.startswith("http://127.0.0.1:")
                with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                    client.process = process
                    yield client
            finally:
                process.terminate()

    return running
