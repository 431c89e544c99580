"""`clickrank compare`."""

import json
from pathlib import Path
from typing import Annotated, Any

from clickrank.cli import flags
from clickrank.cli.evaluate import Baseline
from clickrank.cli.fit import SavedBias, check_one_curve, given_curve
from clickrank.cli.flags import Flag, Group, Keywords
from clickrank.cli.options import TRAINING, BiasOptions, Json, LogOptions, LogPaths, Report, tables_in
from clickrank.cli.outputs import check_outputs, output_option


def _search(texts: list[str]) -> Keywords:
    """NAME=A,B,... where the values are JSON if they can be, and otherwise text."""
    found = {}
    for text in texts:
        name, values = (part.strip() for part in text.split("=", 1))
        try:
            found[name.replace("-", "_")] = json.loads(f"[{values}]")
        except ValueError:
            found[name.replace("-", "_")] = flags.parts(values)
    return found


def _spelt_search(value: Any) -> list[str]:
    if not isinstance(value, dict):
        return flags.spelt_settings(value)
    listed = {name: own if isinstance(own, list) else [own] for name, own in value.items()}
    return [f"{name}={json.dumps(own, default=str)[1:-1]}" for name, own in listed.items()]


CONTEST = Group(
    "What to compare",
    {
        "methods": Flag(
            "A,B,...",
            "Rankers, each perhaps with a correction; fit --help lists them. Default: a few unlike ones.",
            list[str],
            flags.names,
            "softmax-gbdt,lambdamart:ips,logistic",
        ),
        "search": Flag(
            "NAME=A,B,...",
            "Values to try of a training setting or of the curve. Repeat it for a grid.",
            list[str],
            _search,
            "--search leaves=15,63 or --search curve=slower-decay --search parameters=grid",
            repeats=_spelt_search,
        ),
        "scores": Flag("A,B,...", "Columns of scores that compete too.", list[str], flags.names),
    },
)
SHARED_TRAINING = Group(
    "Training, for every ranker that takes the setting",
    {name: flag for name, flag in TRAINING.flags.items() if name not in ("ranker", "debias")},
)


def compare(
    sources: LogPaths,
    *,
    output: Annotated[Path | None, output_option("MODEL", "Save the winner, trained on the whole log.")] = None,
    baseline: Baseline = None,
    report: Report = None,
    as_json: Json = False,
    contest: Annotated[Keywords, CONTEST],
    log_options: LogOptions,
    training: Annotated[Keywords, SHARED_TRAINING],
    bias_options: BiasOptions,
    bias: SavedBias = None,
) -> None:
    """Try several methods on one split, and keep the best."""
    check_outputs(
        {"--output": output, "--report": report}, [*sources, *tables_in(log_options), bias, bias_options.get("table")]
    )
    check_one_curve(bias, bias_options)

    import clickrank
    from clickrank.cli import summaries, terminal
    from clickrank.report import write_report
    from clickrank.report.blocks import Paragraph
    from clickrank.report.comparison import comparison_section

    with terminal.progress():
        log = clickrank.read_log(sources, **log_options)
        curve = given_curve(log, bias, bias_options, training.get("seed", 0))
        found = clickrank.compare(log, baseline=baseline, bias=curve, **contest, **training)
        if report:
            sections = [comparison_section(found)]
            write_report(
                report, log=log, bias=found.bias, model=found.model, evaluation=found.evaluation, sections=sections
            )
        saved = output if found.model else None
        if saved:
            found.save(saved)  # last, so that no failure can cost the old model

    if as_json:
        terminal.show_json({**found.to_json(), "saved": saved and str(saved), "log": log.reading.to_json()})
        return
    terminal.show([*summaries.log_summary(log), *summaries.comparison_summary(found)])
    if output and not saved:
        terminal.show([Paragraph(f"The winner is a column of scores, so nothing was saved to {output}.")])
    terminal.show_written(saved, report)
