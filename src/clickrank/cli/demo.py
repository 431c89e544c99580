"""`clickrank demo`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from clickrank.cli.options import SEED, Json, Report
from clickrank.cli.outputs import check_outputs, write_table
from clickrank.errors import InputError

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="Where the log, the model and the report go.")]


def demo(
    folder: Folder = Path("clickrank-demo"),
    *,
    report: Report = None,
    as_json: Json = False,
    seed: Annotated[int, SEED.option("seed", "Options")] = 0,
) -> None:
    """Simulate a shop and do the whole job on its log."""
    log_path, model_path, report = folder / "demo.parquet", folder / "demo.model", report or folder / "demo.html"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}. Name another.") from error
    check_outputs({"The log": log_path, "The model": model_path, "--report": report})

    import clickrank
    from clickrank.cli import shop, summaries, terminal
    from clickrank.log import read_log
    from clickrank.model.evaluation import predicted_lift
    from clickrank.progress import advance
    from clickrank.report import write_report
    from clickrank.report.blocks import Heading, Paragraph
    from clickrank.report.truth import curve_table, lift_beside_truth, ndcg_table, truth_section

    with terminal.progress():
        advance("Simulating a shop")
        world = shop.simulate_shop(seed)
        write_table(world.table.rename(shop.FEATURES), log_path)
        log = read_log(log_path)
        bias = clickrank.estimate_bias(log, seed=seed)
        model = clickrank.fit(log, bias=bias, seed=seed)
        lift = predicted_lift(log, model, bias)
        model = replace(model, lift=lift)
        uncorrected = clickrank.fit(log, debias="none", seed=seed)
        advance("Scoring new searches against the truth")
        ndcg = shop.true_ndcg(world, {"uncorrected": uncorrected, "clickrank": model})
        true_lift = world.true_lift(model.score_log(log))
        truth = truth_section(shop.STORY, ndcg, bias, world.examination, lift_beside_truth(lift, true_lift))
        write_report(report, log=log, bias=bias, model=model, sections=[truth])
        model.save(model_path)

    if as_json:
        result = {"ndcg": ndcg, "true_examination": world.examination.to_dicts(), "bias": summaries.bias_json(bias)}
        result |= {"lift": lift.to_json(), "true_lift": true_lift}
        terminal.show_json({**result, "model": model.summary(), "log": log.reading.to_json()})
        return
    terminal.show([Paragraph(shop.STORY), *summaries.log_summary(log), *summaries.bias_summary(bias)])
    terminal.show([Heading("The true curve beside the estimate"), curve_table(bias, world.examination)])
    terminal.show([*summaries.model_summary(model), Heading("True NDCG@10 on new searches"), ndcg_table(ndcg)])
    terminal.show([Heading("The predicted lift beside the true one"), lift_beside_truth(lift, true_lift)])
    terminal.show(summaries.verdict(lift))
    terminal.show_written(log_path, model_path, report)
    terminal.show_next("fit", "YOUR_LOG", "-o", "your.model", "--report", "your.html")
