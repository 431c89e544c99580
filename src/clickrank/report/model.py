"""The model: how it was trained and what it leans on."""

from typing import TYPE_CHECKING

import polars as pl

from clickrank.log.reading import counted
from clickrank.rankers.methods import CORRECTIONS, RANKERS
from clickrank.report.blocks import Block, Chart, Folded, Gallery, Heading, Line, Notes, Paragraph, Section, Table
from clickrank.report.words import joined, percent
from clickrank.trees.forest import Forest

if TYPE_CHECKING:
    from clickrank.model import Model

LEADING = 3  # features that the finding names
SHOWN = 20  # features before the fold


def model_section(model: "Model") -> Section:
    blocks: list[Block] = [recipe(model)]
    if model.training.notes:
        blocks.append(Notes(model.training.notes))
    if model.training.learning_curve:
        blocks += [Heading("Learning curve"), *_learning_curve(model)]
    importance = model.importance()
    blocks += [
        Heading("Feature importance"),
        Paragraph("Each feature's share of what the model learned. Features that say the same thing split a share."),
        importance_table(importance, 0, SHOWN),
    ]
    if (rest := importance.height - SHOWN) > 0:
        blocks.append(Folded(f"{rest:,} more", [importance_table(importance, SHOWN, rest)]))
    return Section("The model", [_finding(model, importance)], blocks)


def recipe(model: "Model") -> Table:
    training = model.training
    rows = [
        ("ranker", f"{model.ranker} ({RANKERS[model.ranker].summary})"),
        ("debias", f"{model.debias} ({CORRECTIONS[model.debias].summary})"),
        ("objective", f"{model.objective} ({_aim(model)})"),
    ]
    if isinstance(model.scorer, Forest):
        chosen = f", chosen on held-out data ({training.held_out})" if training.held_out else ""
        after = " after the additive start" if len(model.scorer.trees) > training.trees else ""
        rows.append(("trees", f"{training.trees:,}{after}{chosen}"))
    elif training.held_out:
        rows.append(("held out", training.held_out))
    return Table(("Choice", "Value"), rows, labels=2)


def importance_table(importance: pl.DataFrame, first: int, count: int) -> Table:
    shown, largest = importance.slice(first, count), max(importance["importance"], default=0) or 1
    rows = [(feature, percent(share, 1)) for feature, share in shown.iter_rows()]
    return Table(("Feature", "Importance"), rows, bars=[share / largest for share in shown["importance"]])


def _aim(model: "Model") -> str:
    weights = model.objective.weights
    if set(weights) == {"click", "purchase"}:
        return f"a click that ends in a purchase counts {1 + weights['purchase'] / weights['click']:.3g} times"
    return f"rank for {_goals(model)}"


def _goals(model: "Model") -> str:
    nouns = {"click": "clicks", "purchase": "purchases", "label": "relevance grades"}
    return joined([nouns.get(measure, measure) for measure in model.objective.weights])


def _finding(model: "Model", importance: pl.DataFrame) -> str:
    sentence = f"The model ranks for {_goals(model)}"
    if "label" not in model.objective.weights:
        sentence += ", with no correction for position" if model.debias == "none" else ", corrected for position"
    leading = importance.filter(pl.col("importance") > 0).head(LEADING)
    if leading.is_empty():
        return f"{sentence}, but found nothing in the features to rank by."
    shares = [f"{feature} ({percent(share)})" for feature, share in leading.iter_rows()]
    return f"{sentence}. It leans most on {joined(shares)}."


def _learning_curve(model: "Model") -> list[Block]:
    training = model.training
    rounds = range(len(training.learning_curve))
    line = Line("Held out", training.learning_curve)
    if not isinstance(model.scorer, Forest):
        text = "Lower is better. The loss is on data that training did not see, and it decided how far training went."
        chart = Chart(f"Held-out {training.measure}", rounds, [line], "Round", "Loss", from_zero=False)
        return [Paragraph(text), Gallery([chart])]
    kept = (training.trees, f"Kept: {counted(training.trees, 'tree')}")
    chart = Chart(f"Held-out {training.measure}", rounds, [line], "Trees", "Loss", from_zero=False, mark=kept)
    text = "Lower is better. Trees were added for as long as they helped on lists that training did not see."
    if not training.trees:
        text += " None helped, so none was added."
    return [Paragraph(text), Gallery([chart])]
