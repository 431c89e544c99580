from pathlib import Path

import numpy as np
import polars as pl
import pytest

import clickrank

READERS = {
    "csv": pl.read_csv,
    "tsv": lambda path: pl.read_csv(path, separator="\t"),
    "parquet": pl.read_parquet,
    "jsonl": pl.read_ndjson,
}


def test_the_demo_does_the_whole_job(shell):
    result = shell.json("demo")
    assert result["ndcg"]["clickrank"] > result["ndcg"]["uncorrected"] > result["ndcg"]["production"]
    truth, found = (pl.DataFrame(rows)["examination"] for rows in (result["true_examination"], result["bias"]["table"]))
    assert (found / truth - 1).abs().mean() < 0.15
    assert "review_score" in clickrank.load("clickrank-demo/demo.model").features
    assert clickrank.read_log("clickrank-demo/demo.parquet").slots.widths == (4, 2)
    page = Path("clickrank-demo/demo.html").read_text(encoding="utf-8")
    assert all(f"{value:.3f}" in page for value in result["ndcg"].values())
    for measure, lift in result["lift"]["lift"].items():
        assert lift["low"] < result["true_lift"][measure] < lift["high"]
        assert f"{lift['value']:+.1%}" in page


def test_simulate_writes_the_truth_and_a_next_command_that_works(shell):
    printed = shell.ok("simulate -o 'my log.csv' --truth t.parquet --lists 300 --length 6 --grid a=3,b=2 --eta 2")
    log, truth = pl.read_csv("my log.csv"), pl.read_parquet("t.parquet")
    assert log.equals(log.with_columns(truth.select("list_id", "item_id", "position")))
    np.testing.assert_allclose(truth["examination"], 1 / truth["position"] ** 2)
    shell.ok(printed.splitlines()[-1].removeprefix("Next: clickrank "))
    assert [layout.width for layout in clickrank.load("my log.model").bias.layouts] == [3, 2]


def test_bias_gives_the_librarys_curve(shell, world):
    expected = clickrank.estimate_bias(world.log).table()
    assert shell.json("bias log.csv -o curve.parquet")["table"] == expected.to_dicts()
    assert pl.read_parquet("curve.parquet").equals(expected)
    assert f"{expected['examination'][1]:.2f} {expected['low'][1]:.2f} to" in shell.words("bias log.csv")


def test_bias_side_by_side(shell):
    result = shell.json("bias log.csv --side-by-side --report r.html")
    assert {"randomized", "ctr"} <= set(result["estimators"][0])
    assert "em" in result["refused"]
    assert "Estimators side by side" in Path("r.html").read_text(encoding="utf-8")


def test_a_slot_that_a_table_lacks_is_unknown(shell):
    Path("own.csv").write_text("position,examination\n1,1\n2,0.5\n")
    assert [slot["examination"] for slot in shell.json("bias log.csv --table own.csv")["table"][:3]] == [1, 0.5, None]
    assert " 3 unknown " in shell.words("bias log.csv --table own.csv")


def test_several_files_are_one_log(shell, world):
    world.table.head(800).write_csv("a.csv")
    world.table.slice(800).write_csv("b.csv")
    assert shell.json("bias a.csv b.csv")["table"] == shell.json("bias log.csv")["table"]


def test_fit_gives_the_librarys_model_with_or_without_a_report(shell, world):
    expected = clickrank.fit(clickrank.read_log("log.csv"), trees=3, leaves=4, seed=5).predict(world.table)
    for extra in "--no-lift", "--lift", "--report r.html":
        result = shell.json(f"fit log.csv -o m --trees 3 --leaves 4 --seed 5 {extra}")
        np.testing.assert_array_equal(clickrank.load("m").predict(world.table), expected)
        assert (result["bias"]["table"][1]["low"] is not None) == (extra != "--no-lift")


def test_fit_takes_a_saved_curve(shell):
    shell.ok("bias log.csv --curve cascade --parameters alpha=0.5 -o curve.json")
    shell.ok("fit log.csv -o m --trees 1 --bias curve.json")
    assert clickrank.load("m").bias.table()["examination"][3] == pytest.approx(0.5**3)


def test_fit_reports_on_a_graded_log(shell, world):
    world.table.select("list_id", "f0", "f1", label=world.truth["grade"]).write_csv("graded.csv")
    assert "Position bias" not in shell.ok("fit graded.csv -o m --trees 1 --report r.html")
    assert "ranks for relevance grades" in Path("r.html").read_text(encoding="utf-8")


def test_output_fits_80_columns_and_names_are_never_markup(shell, world):
    names = {"f0": "[/bold]价格", "f1": ":smile:\x1b[31m", "f2": "x" * 120}
    world.table.rename(names).with_columns(layout=pl.lit("[red]tv")).write_parquet("odd.parquet")
    result = shell.run("fit odd.parquet -o m --trees 1")
    printed = result.stdout + shell.ok("bias odd.parquet --grid 4 --side-by-side")
    assert all(text in printed for text in ("[/bold]价格", r":smile:\x1b[31m", "[red]tv"))
    assert max(map(len, printed.splitlines())) <= 80
    assert "\x1b" not in printed + result.stderr
    assert len(set(result.stderr.splitlines())) == len(result.stderr.splitlines()) > 1


@pytest.mark.parametrize("suffix", READERS)
def test_rank_writes_each_format(shell, world, model, suffix):
    candidates = world.table.head(80).sample(fraction=1, shuffle=True, seed=0)
    candidates.write_parquet("c.parquet")
    assert "Ranked 80 rows within each list_id." in shell.ok(f"rank shop.model c.parquet -o out.{suffix}")
    ranked = READERS[suffix](f"out.{suffix}")
    assert ranked.columns == [*candidates.columns, "score", "rank"]
    assert ranked["item_id"].equals(candidates["item_id"])
    np.testing.assert_array_equal(ranked["score"], model.predict(candidates))
    assert ranked.sort("list_id", "rank")["rank"].to_list() == list(range(1, 9)) * 10


def test_rank_alters_nothing_and_says_what_it_did(shell):
    rows = ['007,12345678901234567890,1.10,"a,b",3,0.5,1,1,1,kind0', "010,2,2.5,中,4,-0.5,1,1,,new"]
    Path("c.csv").write_bytes("\n".join(["item_id,big,version,note,rank,f0,f1,f2,f3,c0", *rows]).encode("gb18030"))
    printed = shell.words("rank shop.model c.csv -o out.csv --encoding gb18030")
    assert "as one list" in printed
    assert "rank is kept as input_rank" in printed
    assert [line.rsplit(",", 2)[0] for line in Path("out.csv").read_text(encoding="utf-8").splitlines()[1:]] == rows


def test_export_scores_the_same(shell, world, model):
    import lightgbm

    shell.ok("export shop.model --to lightgbm -o shop.txt")
    scores = lightgbm.Booster(model_file="shop.txt").predict(model.encoder.matrix(world.table))
    np.testing.assert_allclose(scores, model.predict(world.table), atol=1e-6)


@pytest.mark.parametrize("name", ["searches.parquet", "as-published.csv"])
def test_expedia(shell, shared_data, name):
    roles = "--list-id srch_id --item-id prop_id --click click_bool --purchase booking_bool --randomized random_bool"
    printed = shell.words(f"fit '{shared_data}/expedia/{name}' {roles} -o hotels.model --no-lift --report hotels.html")
    assert "Left out gross_bookings_usd" in printed
    assert "gross_bookings_usd" not in clickrank.load("hotels.model").features
    assert "within each srch_id" in shell.ok(f"rank hotels.model '{shared_data}/expedia/{name}' -o out.csv")


def test_yandex_needs_no_flag(shell, shared_data):
    assert "evidence: repeats" in shell.ok(f"bias '{shared_data}/yandex/pages.parquet'")
