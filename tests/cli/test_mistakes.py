import os
from pathlib import Path

import polars as pl
import pytest

from clickrank.errors import InputError


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("bias none.csv", "none.csv"),
        ("bias log.csv --click clik", "no column 'clik'"),
        ("bias log.csv --ignore click", "with --click,"),
        ("bias log.csv --grid wide", "Cannot read --grid 'wide'"),
        ("bias log.csv --grid a=1,a=2", "Cannot read --grid"),
        ("bias log.csv --estimator best", "Choose one of: auto"),
        ("bias log.csv --curve cascade --parameters alpha=7", "alpha"),
        ("bias log.csv --config none.toml", "none.toml"),
        ("bias log.csv --seed -1", "seed"),
        ("fit log.csv", "--output"),
        ("fit log.csv -o shop.model --ranker forest", "Unknown ranker"),
        ("fit log.csv -o shop.model --objective revenue", "--revenue"),
        ("fit log.csv -o shop.model --bias log.csv", "--table"),
        ("fit log.csv -o shop.model --bias c.json --curve free", "Leave one out"),
        ("rank log.csv log.csv -o out.csv", "not a clickrank model"),
        ("rank shop.model log.csv -o out.xlsx", "End its name in .csv"),
        ("export shop.model -o out --to excel", "Unknown engine"),
        ("simulate -o out.csv --grid 4 --page-size 6", "--page-size 6 does not fill"),
        ("demo log.csv", "Cannot make the folder"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_no_file(shell, line, message):
    before = contents()
    assert message in shell.mistake(line)
    assert contents() == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit log.csv -o none/m", "there is no folder none"),
        ("fit log.csv -o m --report logs", "it is a folder"),
        ("fit log.csv -o logs/../log.csv", "inputs"),
        ("fit log.csv -o link.csv", "inputs"),
        ("fit logs -o logs/a.csv", "inputs"),
        ("fit 'logs/*.csv' -o logs/a.csv", "inputs"),
        ("fit log.csv -o c.toml --config c.toml", "inputs"),
        ("fit log.csv -o m --report ./m", "its own file"),
        ("bias log.csv -o log.csv", "inputs"),
        ("rank shop.model log.csv -o log.csv", "inputs"),
        ("export shop.model -o shop.model", "inputs"),
        ("simulate -o a.csv --truth a.csv", "its own file"),
    ],
)
def test_outputs_are_checked_before_any_work(shell, line, message):
    Path("logs").mkdir()
    Path("logs/a.csv").write_bytes(Path("log.csv").read_bytes())
    Path("c.toml").write_text("trees = 1")
    os.link("log.csv", "link.csv")
    before = contents()
    [only_line] = shell.mistake(line).splitlines()
    assert message in only_line
    assert contents() == before


@pytest.mark.parametrize(("failure", "status"), [(KeyboardInterrupt(), 130), (InputError("The disk is full."), 2)])
@pytest.mark.parametrize("stage", ["clickrank.report.page.render", "zipfile.ZipFile.writestr"])
def test_a_run_that_is_cut_short_leaves_the_old_model(shell, monkeypatch, stage, failure, status):
    def fail(*arguments, **options):
        raise failure

    monkeypatch.setattr(stage, fail)
    before = contents()
    assert shell.run("fit log.csv -o shop.model --trees 1 --report r.html").exit_code == status
    Path("r.html").unlink(missing_ok=True)
    assert contents() == before


def test_rank_names_the_file_that_lacks_a_feature(shell, world):
    world.table.drop("f2").write_csv("c.csv")
    assert "c.csv has no column 'f2'" in shell.mistake("rank shop.model c.csv -o out.csv")


@pytest.mark.parametrize(
    ("value", "output"), [({"a": 1}, "out.csv"), (b"\0", "out.jsonl"), (float("inf"), "out.jsonl")]
)
def test_rank_refuses_a_format_that_would_lose_a_column(shell, world, value, output):
    world.table.head(8).with_columns(extra=pl.lit(value)).write_parquet("c.parquet")
    assert "'extra'" in shell.mistake(f"rank shop.model c.parquet -o {output}")
    assert not Path(output).exists()
