"""The options that commands share. Each is declared here once, under the name of the library's keyword."""

from pathlib import Path
from typing import Annotated

import typer

from clickrank.bias import CURVE_NAMES, ESTIMATORS
from clickrank.cli import flags
from clickrank.cli.flags import Flag, Group, Keywords, choices
from clickrank.rankers.methods import CORRECTIONS, DEFAULT_RANKER, RANKERS

ROLE_HELP = {
    "list_id": "One showing of one result list.",
    "position": "The slot, counted from 0 or 1.",
    "row": "With --column, the slot in a grid.",
    "column": "With --row, the slot in a grid.",
    "click": "0 or 1, true or false.",
    "label": "A relevance grade, in place of clicks.",
    "item_id": "The item shown.",
    "query": "What was searched for.",
    "user_id": "Who saw the list.",
    "timestamp": "When it was shown.",
    "purchase": "Whether the item was bought.",
    "revenue": "What a purchase brought in.",
    "layout": "The device or kind of page. Each gets its own curve.",
    "pinned": "Marks rows that the ranker does not place, such as ads.",
    "page": "The page that a row was on.",
    "bid": "What a click pays.",
}


def _columns(text: str) -> Flag:
    return Flag("A,B,...", text, list[str], flags.names)


GRID = Flag("WIDTH", "Items in a row, for all layouts or for each.", str, flags.widths, "4 or desktop=4,phone=2")
SEED = Flag("N", "The same seed gives the same result. Default: 0.", int)
TEXT_FILES = {
    "encoding": Flag("NAME", "Of a text file that is not UTF-8, such as cp1252 or gb18030."),
    "decimal": Flag(".|,", "The decimal mark of a text file whose numbers do not show it."),
}
LARGE_FILES = {
    "memory": Flag("SIZE", "The most memory to use, such as 8GB. Larger files are read in parts. Default: 4GB."),
    "spark": Flag("MASTER", "Work on this Spark cluster, such as spark://host:7077 or local[4]."),
}


def _source(text: str) -> Flag:
    return Flag("FILE", text, list[str])


FEATURE_TABLES = {
    "items": _source("Features of each item, joined by its id, and if dated as of each row's time."),
    "queries": _source("Features of each query."),
    "users": _source("Features of each user."),
}
EVENTS = {
    "clicks": _source("A row for each click, with its list and its item or position. Repeat it for several files."),
    "purchases": _source("A row for each purchase. One with no list id goes to its user's last click on the item."),
    "events": _source("Clicks and purchases in one table."),
    "event": Flag("COLUMN", "Says what each event is, in --events or in a log that has impressions among them."),
    "actions": Flag(
        "NAME=KIND,...",
        "What those values mean: impression, click, purchase or ignore.",
        parse=flags.pairs,
        example="view=impression,tap=click",
    ),
    "window": Flag(
        "TIME",
        "How long after an item was shown its feedback counts. Default: 7d.",
        parse=flags.one_or_pairs,
        example="12h or click=30m,purchase=7d",
    ),
}

LOG = Group(
    "The log (a column that has its role's name needs no option)",
    {
        **{role: Flag("COLUMN", text) for role, text in ROLE_HELP.items()},
        "randomized": Flag("COLUMN|true", "Marks shuffled lists; true if all were.", str, flags.column_or_truth),
        **EVENTS,
        **FEATURE_TABLES,
        "grid": GRID,
        "where": Flag("SQL", "Keep only the lists that meet a condition, such as \"sort = 'relevance'\"."),
        "features": _columns("Use exactly these as features. Default: every column that has no role and is no leak."),
        "ignore": _columns("Columns to leave out."),
        "categorical": _columns("Features whose numbers are only names."),
        **TEXT_FILES,
        **LARGE_FILES,
    },
)

BIAS = Group(
    "Position bias",
    {
        "estimator": Flag("NAME", f"The evidence to use. Default: auto.{choices(ESTIMATORS)}"),
        "curve": Flag("NAME", f"The shape to fit: {', '.join(CURVE_NAMES)}. Default: auto."),
        "parameters": Flag(
            "NAME=VALUE,...",
            "Your own values for the formula that --curve names.",
            parse=flags.curve_parameters,
            example="alpha=0.9,gamma=0.3 or desktop.alpha=0.9,phone.alpha=0.8",
        ),
        "table": Flag("FILE", "Your own curve: a table of position, examination and perhaps layout.", Path),
    },
)

SUMMARIES = {name: row.summary for name, row in CORRECTIONS.items()}
TRAINING = Group(
    "Training",
    {
        "ranker": Flag(
            "NAME", f"Default: {DEFAULT_RANKER}.{choices({name: row.summary for name, row in RANKERS.items()})}"
        ),
        "debias": Flag("NAME", f"The correction. Default: the ranker's best.{choices(SUMMARIES)}"),
        "objective": Flag(
            "GOAL", "click, purchase, revenue, or a mix such as click=1,purchase=20. Default: a mix that suits the log."
        ),
        "split": Flag("BY", "How to hold out lists to decide when to stop: auto, time, user, query or list."),
        "trees": Flag("N", "Boost exactly this many trees after the additive start, and hold nothing out.", int),
        "leaves": Flag("N", "The most leaves in a tree.", int),
        "learning_rate": Flag("RATE", "How far each tree moves the scores.", float),
        "pair_weights": Flag(
            "A,B,C",
            "For the lambda gradient, the weights of click over none, purchase over none and purchase over click.",
            parse=flags.numbers,
            example="1,50,50",
        ),
        "pair_metric": Flag("NAME", "For the lambda gradient, what weighs a pair: ndcg or map."),
        "rates": Flag(
            "KEYS",
            "Add position-corrected click rates by these columns as features. Repeat it for several keys.",
            list[str],
            flags.keys,
            "--rates item_id --rates query,item_id",
            repeats=flags.spelt_keys,
        ),
        "set": Flag(
            "NAME=VALUE",
            "One of the ranker's own options, as JSON or text. Repeat it for several.",
            list[str],
            flags.settings,
            "--set epochs=5 --set hidden=[64,32]",
            spread=True,
            repeats=flags.spelt_settings,
        ),
        "device": Flag("NAME", "Where a neural ranker trains, such as cpu or cuda."),
        "threads": Flag("N", "Default: one for each core.", int),
        "seed": SEED,
    },
)

SHARED = (LOG, BIAS, TRAINING)


def tables_in(options: Keywords) -> list[str]:
    """The further files that these options name."""
    return [path for key in ("clicks", "purchases", "events", *FEATURE_TABLES) for path in options.get(key, [])]


LogOptions = Annotated[Keywords, LOG]
BiasOptions = Annotated[Keywords, BIAS]
TrainingOptions = Annotated[Keywords, TRAINING]

LogPaths = Annotated[
    list[str],
    typer.Argument(
        metavar="LOG", help="Files or a folder: CSV, TSV, Parquet, JSON Lines, Excel, LETOR, or Metarank or UBI events."
    ),
]
ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that fit wrote.")]
Report = Annotated[Path | None, typer.Option("--report", metavar="FILE.html", help="Also write a report with charts.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]
