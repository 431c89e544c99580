"""The linear rankers' speed and loss, beside Vowpal Wabbit, xLearn and scikit-learn.

    make .bench/ready
    python -m benchmarks.linear_speed [SEED] --peers .bench/peers/bin/python [--ranker NAME ...] [--rows N]

ftrl, ffm   From a text file of 20 fields of hashed ids to a saved model, each tool with its own format. FTRL has the
            same rates and penalties on both sides. The machines have 4 factors, 3 epochs and their own default rates.
logistic    From a table in memory, 40 numbers. Our time includes `read_log` and the calibration, and scikit-learn's its
            `StandardScaler`. Both solve the same problem; our defaults, which also choose the ridge, are a third row.
ranksvm     The same, with `LinearSVC` on the differences of all pairs, whose making is part of its time.

Times are the best of --repeats, after imports and with our kernels compiled. Losses are on new rows.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import clickrank
from benchmarks.linear_peers_run import EPOCHS

LENGTH = 10
TEST_ROWS = 100_000
SIZES = np.geomspace(4, 100_000, 20).astype(int)  # each field's number of ids
FIELDS = [chr(ord("a") + field) for field in range(len(SIZES))]
PAIRS = 12  # of fields that interact
NUMBERS = [f"f{feature}" for feature in range(40)]


def in_lists(features, logit, random):
    rows = np.arange(len(logit))
    click = (random.random(len(rows)) < expit(logit)).astype(np.int8)
    return features.with_columns(list_id=rows // LENGTH, position=rows % LENGTH + 1, click=click)


def hashed_log(rows, seed):
    """Ids as ad logs publish them: eight hex digits, with Zipf's frequencies. Also each id's number in its field."""
    random = np.random.default_rng(seed)
    codes = [((size + 1) ** random.random(rows)).astype(int) - 1 for size in SIZES]
    logit = sum(random.normal(0, 0.25, size)[code] for size, code in zip(SIZES, codes, strict=True))
    for _ in range(PAIRS):
        pair = [random.normal(0, 0.4, (SIZES[field], 2))[codes[field]] for field in random.choice(12, 2, replace=False)]
        logit += (pair[0] * pair[1]).sum(axis=1)
    ids = [pl.Series([f"{number:08x}" for number in random.choice(2**32, size, replace=False)]) for size in SIZES]
    features = pl.DataFrame({name: texts[code] for name, texts, code in zip(FIELDS, ids, codes, strict=True)})
    return in_lists(features, logit - logit.mean() - 2, random), pl.DataFrame(codes, FIELDS)


def numeric_log(rows, seed):
    """Correlated features on different scales."""
    random = np.random.default_rng(seed)
    matrix = random.normal(size=(rows, len(NUMBERS))) + random.normal(size=(rows, 4)) @ random.normal(size=(4, 40))
    logit = matrix @ random.normal(size=len(NUMBERS))
    features = pl.DataFrame(matrix * 10 ** random.uniform(-2, 4, len(NUMBERS)), NUMBERS)
    return in_lists(features, logit / logit.std() - 2.5, random)


def best_of(repeats, run):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - began)
    return min(times), result


def ours_from_file(arguments, folder, table, **options):
    def run(path):
        model = clickrank.fit(path, debias="none", **options)
        model.save(folder / "our.model")
        return model

    table.head(5000).write_csv(folder / "small.csv")
    run(folder / "small.csv")
    table.head(-TEST_ROWS).write_csv(folder / "train.csv")
    seconds, model = best_of(arguments.repeats, lambda: run(folder / "train.csv"))
    return seconds, model.predict(table.tail(TEST_ROWS))


def peer_from_file(arguments, folder, peer, suffix, lines):
    for name, part in ("train", lines.head(-TEST_ROWS)), ("test", lines.tail(TEST_ROWS)):
        part.write_csv(folder / f"{name}.{suffix}", include_header=False, separator=" ", quote_style="never")
    command = [arguments.peers, Path(__file__).with_name("linear_peers_run.py"), peer, folder, str(os.cpu_count())]
    times = []
    for _ in range(arguments.repeats):
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=os.environ | {"USER": "benchmark"})
        times.append(float((folder / "seconds.txt").read_text()))
    return min(times), np.loadtxt(folder / "scores.txt")


def with_log_loss(table, results):
    click = table["click"].tail(TEST_ROWS)
    return {name: (seconds, log_loss(click, expit(scores))) for name, (seconds, scores) in results.items()}


def ftrl(arguments, folder):
    table, _ = hashed_log(arguments.rows + TEST_ROWS, arguments.seed)
    lines = table.select(pl.col("click") * 2 - 1, pl.lit("|"), *((name + pl.col(name)).alias(name) for name in FIELDS))
    results = {
        "Vowpal Wabbit `--ftrl`": peer_from_file(arguments, folder, "vw", "vw", lines),
        "`ftrl`": ours_from_file(arguments, folder, table, ranker="ftrl"),
    }
    return with_log_loss(table, results)


def ffm(arguments, folder):
    table, codes = hashed_log(arguments.rows + TEST_ROWS, arguments.seed)
    firsts = np.cumsum(SIZES) - SIZES
    cells = [pl.format(f"{at}:{{}}:1", pl.col(name) + firsts[at]).alias(name) for at, name in enumerate(FIELDS)]
    results = {
        "xLearn": peer_from_file(arguments, folder, "xlearn", "ffm", codes.select(table["click"], *cells)),
        "`ffm`": ours_from_file(arguments, folder, table, ranker="ffm", epochs=EPOCHS),
    }
    return with_log_loss(table, results)


def ours_in_memory(arguments, table, **options):
    clickrank.fit(table.head(5000), debias="none", **options)
    seconds, model = best_of(arguments.repeats, lambda: clickrank.fit(table.head(-TEST_ROWS), debias="none", **options))
    return seconds, model.predict(table.tail(TEST_ROWS))


def logistic(arguments, folder):
    table = numeric_log(arguments.rows + TEST_ROWS, arguments.seed)
    matrix, click = table[NUMBERS].to_numpy(order="c"), table["click"].to_numpy()
    results = {}
    for solver in "lbfgs", "newton-cholesky":
        peer = make_pipeline(StandardScaler(), LogisticRegression(solver=solver))
        seconds, _ = best_of(arguments.repeats, lambda peer=peer: peer.fit(matrix[:-TEST_ROWS], click[:-TEST_ROWS]))
        results[f"`LogisticRegression`, {solver}"] = seconds, peer.decision_function(matrix[-TEST_ROWS:])
    results["`logistic`, same problem"] = ours_in_memory(arguments, table, ranker="logistic", scale="standard", l2=1)
    results["`logistic`, defaults"] = ours_in_memory(arguments, table, ranker="logistic")
    return with_log_loss(table, results)


def differences(values, click):
    """Each clicked row less each other row of its list."""
    clicked = np.flatnonzero(click)
    others = (clicked // LENGTH * LENGTH)[:, None] + (clicked[:, None] + np.arange(1, LENGTH)) % LENGTH
    return (values[clicked, None] - values[others]).reshape(-1, *values.shape[1:])


def ranksvm(arguments, folder):
    table, c = numeric_log(arguments.rows + TEST_ROWS, arguments.seed), 100
    matrix, click = table[NUMBERS].to_numpy(order="c"), table["click"].to_numpy()

    def peer():
        scaler = StandardScaler()
        pairs = differences(scaler.fit_transform(matrix[:-TEST_ROWS]), click[:-TEST_ROWS])
        pairs[::2] *= -1  # it needs two classes
        svm = LinearSVC(C=c / click[:-TEST_ROWS].sum(), loss="hinge", fit_intercept=False, random_state=0)
        return make_pipeline(scaler, svm.fit(pairs, np.arange(len(pairs)) % 2))

    seconds, fitted = best_of(arguments.repeats, peer)
    results = {
        "`LinearSVC` on pairs": (seconds, fitted.decision_function(matrix[-TEST_ROWS:])),
        "`ranksvm`, same problem": ours_in_memory(arguments, table, ranker="ranksvm", scale="standard", c=c),
        "`ranksvm`, defaults": ours_in_memory(arguments, table, ranker="ranksvm"),
    }
    return {
        name: (seconds, np.maximum(1 - differences(scores, click[-TEST_ROWS:]), 0).mean())
        for name, (seconds, scores) in results.items()
    }


CONTESTS = {"ftrl": ftrl, "ffm": ffm, "logistic": logistic, "ranksvm": ranksvm}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("seed", type=int, nargs="?", default=1000)
    parser.add_argument("--peers", help="a Python that has vowpalwabbit and xlearn")
    parser.add_argument("--ranker", nargs="+", choices=CONTESTS, default=list(CONTESTS))
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()
    if not arguments.peers and {"ftrl", "ffm"} & set(arguments.ranker):
        parser.error("ftrl and ffm need --peers")
    print("| Tool | Seconds | Rows a second | Held-out loss |\n|---|---|---|---|")
    for ranker in arguments.ranker:
        with tempfile.TemporaryDirectory() as folder:
            for name, (seconds, loss) in CONTESTS[ranker](arguments, Path(folder)).items():
                print(f"| {name} | {seconds:.2f} | {arguments.rows / seconds:,.0f} | {loss:.4f} |", flush=True)


if __name__ == "__main__":
    main()
