"""`clickrank simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from clickrank.cli import flags
from clickrank.cli.flags import Flag, Group, Keywords
from clickrank.cli.options import GRID, SEED, Json
from clickrank.cli.outputs import TABLE_HELP, check_outputs, check_table_name, output_option, write_table


def _count(text: str) -> Flag:
    return Flag("N", text, int)


def _amount(text: str) -> Flag:
    return Flag("X", text, float)


LISTS = Group(
    "Lists",
    {
        "lists": _count("How many lists to show. Default: 10000."),
        "seed": SEED,
        "length": Flag("N", "Slots, or the fewest and the most. Default: 20.", str, flags.lengths, "24 or 10,30"),
        "queries": _count("Distinct queries, which then repeat. Default: each list has its own."),
        "zipf": _amount("A query's popularity falls as 1 / rank ** X. Default: 0, all alike."),
        "shuffled": _amount("The share of lists shown in random order. Default: 0."),
        "hidden": _amount("The share of relevance that production knows and no feature shows. Default: 0."),
        "noise": _amount("Added to production's score anew for each list. Default: 0.3."),
        "grid": GRID,
        "pinned": Flag("P,Q,...", "Positions that hold an ad.", str, flags.whole_numbers, "1,5"),
        "page_size": _count("Slots on a page. A later page is logged only if it is loaded."),
        "next_page": _amount("The chance of loading the next page. Default: 0.3."),
        "only_clicked": Flag(None, "Drop the lists without a click.", bool),
    },
)
ITEMS = Group(
    "Items",
    {
        "features": _count("Numeric features. Default: 20."),
        "categorical": _count("Further features that are text."),
        "missing": _amount("The share of empty values in every third feature. Default: 0."),
        "relevance": Flag("NAME", "How it follows the features: linear, smooth, steps or skewed. Default: smooth."),
        "candidates": _count("Items that a query has, of which production shows the top."),
        "skill": _amount("How well production's score correlates with relevance. Default: 0.6."),
        "source": Flag("FILE", "Take the items from a table with list_id, label and features."),
        "trained_on": _amount("The share of the source's queries that production learned from. Default: 0.03."),
    },
)
PEOPLE = Group(
    "Users",
    {
        "users": Flag(
            "NAME", "position, cascade, trust, row-skipping, slower-decay or middle-bias. Default: position."
        ),
        "eta": _amount("For position and trust: examination is 1 / position ** X."),
        "alpha": _amount("For the others: the chance of going on to the next slot."),
        "beta": _amount("For slower-decay: how patience grows with each row."),
        "gamma": _amount("For row-skipping: the chance of skipping a row."),
        "sigma": _amount("For middle-bias: how widely attention spreads from the middle."),
        "satisfied": _amount("For cascade: the chance of stopping after a click."),
        "trust": _amount("For trust: how readily a poor item at the top is clicked."),
        "click_scale": _amount("The click chance of the best items, once examined. Default: 0.6."),
        "purchases": Flag(None, "Add purchase, revenue and price.", bool),
        "purchase_rate": _amount("The chance that a click ends in a purchase. Default: 0.15."),
        "visitors": _count("Add user_id, with this many values."),
        "days": _amount("Add timestamp, over this many days."),
        "habits": _amount("From 0 to 1: how much visitors differ in which positions they look at. Default: 0."),
        "tastes": _amount("From 0 to 1: how much visitors differ in which items they like. Default: 0."),
    },
)

Truth = Annotated[
    Path | None,
    typer.Option("--truth", metavar="FILE", help="Also write each row's true grade, click chance and examination."),
]


def simulate(
    *,
    output: Annotated[Path, output_option("LOG", f"Where to write the log: {TABLE_HELP}")],
    truth: Truth = None,
    as_json: Json = False,
    lists: Annotated[Keywords, LISTS],
    items: Annotated[Keywords, ITEMS],
    people: Annotated[Keywords, PEOPLE],
) -> None:
    """Make a click log whose truth is known."""
    check_table_name(output)
    check_table_name(truth)
    check_outputs({"--output": output, "--truth": truth}, [items.get("source")])

    from clickrank import simulation
    from clickrank.cli import terminal
    from clickrank.log.reading import counted
    from clickrank.progress import advance
    from clickrank.report.blocks import Paragraph
    from clickrank.report.words import joined

    with terminal.progress():
        advance("Simulating")
        world = simulation.simulate(**lists, **items, **people)
        table = world.table
        write_table(table, output)
        if truth:
            slot = [name for name in ("layout", "position") if name in table.columns]
            rows = table.select("list_id", "item_id", *slot).hstack(world.truth)
            curve = world.examination.select(*slot, "examination")
            write_table(rows.join(curve, on=slot, how="left", maintain_order="left"), truth)

    counts = {"row": table.height, "list": table["list_id"].n_unique()}
    counts |= {event: int(table[event].sum()) for event in ("click", "purchase") if event in table.columns}
    if as_json:
        terminal.show_json(
            {f"{noun}s": n for noun, n in counts.items()} | {"examination": world.examination.to_dicts()}
        )
        return
    terminal.show([Paragraph(f"Simulated {joined([counted(count, noun) for noun, count in counts.items()])}.")])
    terminal.show_written(output, truth)
    # A grid's log has row and column, so it needs no --grid.
    terminal.show_next("fit", output, "-o", output.with_suffix(".model"), "--report", output.with_suffix(".html"))
