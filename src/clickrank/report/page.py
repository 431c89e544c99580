"""Putting sections together as one HTML file."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

from clickrank.errors import InputError
from clickrank.files import replacing
from clickrank.progress import advance
from clickrank.report import words
from clickrank.report.bias import bias_section, curve_section, grid_section
from clickrank.report.blocks import Section
from clickrank.report.lift import lift_section
from clickrank.report.model import model_section
from clickrank.report.reading import reading_section

if TYPE_CHECKING:
    from clickrank.bias import Bias
    from clickrank.bias.counts import Countable
    from clickrank.lift import Evaluation
    from clickrank.log import Log
    from clickrank.model import Model


def write_report(
    path: str | Path,
    *,
    log: "Log | Countable | None" = None,
    bias: "Bias | None" = None,
    model: "Model | None" = None,
    evaluation: "Evaluation | None" = None,
    sections: Sequence[Section] = (),
) -> None:
    """Write a report on whichever of these are given. A failure leaves any file at `path` as it was.

    A model brings its own bias, its lift if it has one, and the account of its log. Pass a `bias` from `estimate_bias`
    to show intervals. Of further `sections`, those with findings come first and the others follow the bias.
    """
    advance("Writing the report")
    bias = bias or (model.bias if model else None)
    evaluation = evaluation or (model.lift if model else None)
    reading = log.reading if log else model.reading if model else None
    found = [
        *(section for section in sections if section.findings),
        lift_section(evaluation) if evaluation else None,
        *([bias_section(bias), grid_section(bias), curve_section(bias)] if bias else []),
        *(section for section in sections if not section.findings),
        model_section(model) if model else None,
        reading_section(reading) if reading else None,
    ]
    if not any(found):
        raise InputError("There is nothing to report on. Give write_report a log, a bias, a model or an evaluation.")
    page = render(log.name if log else "", [section for section in found if section])
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="backslashreplace")


def render(subject: str, sections: Sequence[Section]) -> str:
    from jinja2 import Environment, StrictUndefined

    from clickrank.report.charts import draw

    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"kind": lambda block: type(block).__name__, "draw": draw, "ratio": words.ratio}
    template, style = (files(__package__).joinpath(name).read_text("utf-8") for name in ("page.html", "page.css"))
    return environment.from_string(template).render(subject=subject, sections=sections, style=style)
