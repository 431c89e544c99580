import json
import shlex

import pytest
from typer.testing import CliRunner

import clickrank
from clickrank.cli import app


class Shell:
    """Runs a command line in a folder that holds log.csv and shop.model."""

    def run(self, line):
        return CliRunner().invoke(app, shlex.split(line), catch_exceptions=False, env={"COLUMNS": "80"})

    def ok(self, line):
        result = self.run(line)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    def words(self, line):
        return " ".join(self.ok(line).split())

    def json(self, line):
        return json.loads(self.ok(f"{line} --json"), parse_constant=pytest.fail)

    def mistake(self, line):
        result = self.run(line)
        assert (result.exit_code, result.stdout, result.stderr.count("Error: ")) == (2, "", 1)
        return result.stderr


@pytest.fixture(scope="session")
def world():
    return clickrank.simulate(lists=1500, length=8, features=4, categorical=1, shuffled=0.4, seed=1)


@pytest.fixture(scope="session")
def model(world):
    return clickrank.fit(world.log, trees=3)


@pytest.fixture
def shell(tmp_path, monkeypatch, world, model):
    monkeypatch.chdir(tmp_path)
    world.table.write_csv("log.csv")
    model.save("shop.model")
    return Shell()
