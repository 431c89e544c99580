import inspect
import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import polars as pl
import pytest
import typer

import clickrank
from clickrank import simulation
from clickrank.bias import ESTIMATORS
from clickrank.cli import app, flags, options, simulate
from clickrank.cli.messages import with_flags
from clickrank.log import SPLITS
from clickrank.rankers.methods import CORRECTIONS, RANKERS
from clickrank.rankers.task import Settings

COMMANDS = typer.main.get_group(app).commands


def keywords(function):
    return set(inspect.signature(function).parameters)


def test_every_keyword_of_the_library_has_a_flag():
    assert set(options.LOG.flags) == keywords(clickrank.read_log) - {"source", "like"}
    assert set(options.BIAS.flags) == keywords(clickrank.estimate_bias) - {"log", "intervals", "seed"}
    settings = {field.name for field in fields(Settings)} - {"parameters"}  # a ranker's own: --set and --device
    assert set(options.TRAINING.flags) == {"ranker", "debias", "objective", "set", "device", *settings}
    simulator = {*simulate.LISTS.flags, *simulate.ITEMS.flags, *simulate.PEOPLE.flags}
    assert simulator == {field.name for field in fields(simulation.Settings)}


def test_help_names_every_choice(shell):
    fit, simulating = (re.sub(r"-\n +", "-", shell.ok(f"{command} --help")) for command in ("fit", "simulate"))
    assert all(name in fit for name in (*RANKERS, *CORRECTIONS, *ESTIMATORS, *SPLITS))
    assert all(name in simulating for name in (*simulation.USERS, *simulation.RELEVANCE))


def test_help_gives_the_simulators_real_defaults():
    for group in simulate.LISTS, simulate.ITEMS, simulate.PEOPLE:
        for keyword, flag in group.flags.items():
            if stated := re.search(r"Default: ([\d.]*\d)", flag.help):
                assert float(stated[1]) == getattr(simulation.Settings, keyword), keyword


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from clickrank.cli import app\n"
        f"for command in [[], *[[name] for name in {list(COMMANDS)}]]: app([*command, '-h'], standalone_mode=False)\n"
        "sys.exit(str({'numpy', 'polars', 'numba', 'scipy', 'matplotlib', 'jinja2'} & set(sys.modules) or '') or 0)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def test_the_package_runs_as_a_module():
    printed = subprocess.check_output([sys.executable, "-m", "clickrank", "--version"], text=True)
    assert printed == f"clickrank {clickrank.__version__}\n"


def test_the_manual_names_every_flag():
    manual = "".join(page.read_text(encoding="utf-8") for page in (Path(__file__).parents[2] / "docs").glob("*.md"))
    for name, command in COMMANDS.items():
        for parameter in command.params:
            if parameter.param_type_name == "option":
                assert any(f"`{flag}" in manual or f" {flag} " in manual for flag in parameter.opts), (name, parameter)


def test_values_of_several_parts():
    assert flags.widths("4") == 4
    assert flags.widths("desktop=4, 手机=2") == {"desktop": 4, "手机": 2}
    assert flags.names(['a, "b,c"', "d"]) == ["a", "b,c", "d"]
    assert flags.curve_parameters("alpha=0.9") == {"alpha": 0.9}
    assert flags.curve_parameters("gamma=0.3,v1.2.alpha=0.9") == {"v1.2": {"gamma": 0.3, "alpha": 0.9}}
    assert [flags.column_or_truth(text) for text in ("TRUE", "false", "mixed")] == [True, False, "mixed"]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Name it with list_id= (--list-id).", "Name it with --list-id."),
        ("Check which column click= names.", "Check which column --click names."),
        ("Train with debias='none'.", "Train with --debias none."),
        ("page_size=10 does not fit.", "--page-size 10 does not fit."),
        ("Write it like click=1,purchase=20.", "Write it like click=1,purchase=20."),
        ("No column 'click= x', and no gain=.", "No column 'click= x', and no gain=."),
    ],
)
def test_keywords_in_messages_become_flags(message, expected):
    assert with_flags(message, {"list_id", "click", "purchase", "debias", "page_size"}) == expected


def test_a_config_file_gives_options_and_flags_win(shell):
    Path("c.toml").write_text('ignore = ["f0", "f1"]\ntrees = 2\nlearning-rate = 0.2\ngrid = 2\noutput = "c.model"')
    result = shell.json("fit log.csv --config c.toml")
    assert (result["features"], result["training"]["trees"]) == (["f2", "f3", "c0"], 2)
    assert result["bias"]["table"][2]["row"] == 2
    result = shell.json("fit log.csv --trees 1 --config c.toml --ignore f2")
    assert (result["features"], result["training"]["trees"]) == (["f0", "f1", "f3", "c0"], 1)
    assert clickrank.load("c.model").features == result["features"]


def test_one_config_file_serves_several_commands(shell):
    Path("c.toml").write_text('trees = 2\nrandomized = true\ncurve = "cascade"\n[parameters.all]\nalpha = 0.5')
    result = shell.json("bias log.csv --config c.toml")
    assert result["table"][2]["examination"] == pytest.approx(0.5**2)
    assert result["log"]["counts"]["randomized_lists"] == 1500


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("treez = 2", "unknown key 'treez'. Did you mean 'trees'?"),
        ("trees = ", "not valid TOML"),
        ("trees = 2.5", "--trees"),
        ("trees = true", "--trees"),
        ("grid = {desktop = 'wide'}", "Cannot read --grid"),
    ],
)
def test_a_bad_config_file(shell, text, message):
    Path("c.toml").write_text(text)
    assert message in shell.mistake("fit log.csv -o m --config c.toml")


def test_events_and_features_are_joined_by_flag(shell, world):
    table = world.table.with_columns(item_id=pl.int_range(pl.len()))
    features = list(world.log.encoder.names)
    table.drop("click", *features).write_csv("shown.csv")
    table.filter(click=1).select("list_id", "item_id", kind=pl.lit("tap")).write_csv("taps.csv")
    table.select("item_id", *features).write_parquet("items.parquet")
    joined = "shown.csv --events taps.csv --event kind --actions tap=click --items items.parquet"
    read = shell.json(f"bias {joined}")["log"]
    assert (read["counts"]["clicks"], list(read["features"])) == (table["click"].sum(), features)
    assert "inputs" in shell.mistake(f"fit {joined} -o taps.csv")
    shell.ok("rank shop.model shown.csv --items items.parquet -o ranked.parquet")
    assert pl.read_parquet("ranked.parquet")["score"].to_list() == list(clickrank.load("shop.model").predict(table))


def test_rank_passes_the_other_cells_through_as_written(shell, world):
    cells = {"code": ["007", "1.50"], "note": ["NULL", " 5% "], "size": ["1,234", "2,500"], "^a$": ["1e3", "+4"]}
    table = world.table.head(2).select(world.log.encoder.names).cast(pl.String).with_columns(pl.DataFrame(cells))
    table.write_csv("two.csv")
    shell.ok("rank shop.model two.csv -o ranked.csv")
    assert pl.read_csv("ranked.csv", infer_schema=False).drop("score", "rank").equals(table)
    table.with_columns(pl.Series(table.columns[0], ["1", "oops"])).write_csv("two.csv")
    assert "row 2 of two.csv" in " ".join(shell.mistake("rank shop.model two.csv -o ranked.csv").split())
