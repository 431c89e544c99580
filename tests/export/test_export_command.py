import json

from typer.testing import CliRunner

import clickrank
from clickrank.cli import app


def test_the_command_passes_on_its_options_and_prints_the_notes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clickrank.fit(clickrank.simulate(lists=300, features=3, seed=0).log, trees=2).save("shop.model")
    line = ["export", "shop.model", "--to", "opensearch", "--version", "3.3", "--name", "ranker", "-o", "shop.json"]

    printed = " ".join(CliRunner().invoke(app, line, catch_exceptions=False).stdout.split())
    assert "from 3.2 and before 3.8" in printed
    assert json.loads((tmp_path / "shop.json").read_text())["model"]["name"] == "ranker"

    refused = CliRunner().invoke(app, [*line[:3], "vespa", *line[4:]], catch_exceptions=False)
    assert (refused.exit_code, "--version does not apply" in refused.stderr) == (2, True)
