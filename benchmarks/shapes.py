"""Every verb, through Python, the command line and the server, on logs of shapes that nothing was tuned on.

    python -m benchmarks.shapes [--shapes NAME ...] [--sizes NAME ...] [--only STEP ...] [--faces python cli server]

Each step stands beside LightGBM (lambdarank with `position`, 100 trees) where that does the same job, and otherwise
beside Polars reading the file. In Python, a step has first run on a tiny log, so nothing is imported or loaded while it
is timed. A command is a fresh process, beside one that imports Polars and reads the file. Memory is the peak resident
size: in Python, above that before the step. It needs Linux and GNU time.
"""

import argparse
import cProfile
import http.client
import json
import pstats
import statistics
import subprocess
import sys
import tempfile
import time
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

import clickrank
from benchmarks import peers
from benchmarks.accuracy import true_ndcg
from benchmarks.serving import running
from benchmarks.training import _megabytes

ROWS = {"tiny": 5_000, "usual": 100_000, "tenfold": 1_000_000}
SHAPES = {
    "plain": {},
    "short": {"length": 5},
    "long": {"length": 1000},
    "wide": {"features": 500},
    "categorical": {"features": 3, "categorical": 30},
    "rare": {"click_scale": 0.035},
    "strings": {"visitors": 5000, "purchases": True, "days": 30},
    "tags": {},
}
MORE_ROWS = {"rare": 5}  # or there would be next to no click
IDS = ("list_id", "query", "item_id", "user_id")
TAG_COLUMNS, TAGS, TAGS_A_ROW = 3, 2000, 5
REQUESTS = 50


def with_string_ids(table):
    """Ids of about 50 characters, and the rows in no order."""
    ids = [pl.format("{}-{}-{}", pl.lit(name), pl.col(name).hash(1), pl.col(name).hash(2)).alias(name) for name in IDS]
    return table.with_columns(each for each, name in zip(ids, IDS, strict=True) if name in table.columns).sample(
        fraction=1, shuffle=True, seed=0
    )


def with_tags(table):
    """Features that are lists of text. They say nothing of relevance."""
    rng, words = np.random.default_rng(0), pl.Series([f"tag{number}" for number in range(TAGS)])
    drawn = (rng.zipf(1.3, (TAG_COLUMNS, table.height * TAGS_A_ROW)) - 1) % TAGS
    return table.with_columns(
        words.gather(each).reshape((-1, TAGS_A_ROW)).arr.to_list().alias(f"tags{number}")
        for number, each in enumerate(drawn)
    )


class Case:
    """One log on disk, a later day of it, and whatever the steps make of them."""

    def __init__(self, root, shape, size, seed):
        self.folder = root / f"{shape}-{size}-{seed}"
        self.path, self.later, self.unseen = (self.folder / f"{name}.parquet" for name in ("log", "later", "unseen"))
        if not self.unseen.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            length = SHAPES[shape].get("length", 20)
            lists = max(ROWS[size] * MORE_ROWS.get(shape, 1) // length, 20)
            simulation = clickrank.simulate(lists * 5 // 4, seed, hidden=0.1, shuffled=0.05, **SHAPES[shape])
            finish = {"strings": with_string_ids, "tags": with_tags}.get(shape, lambda table: table)
            first = pl.col("list_id").rank("dense") <= lists
            finish(simulation.table.filter(first)).write_parquet(self.path)
            finish(simulation.table.filter(~first)).write_parquet(self.later)
            finish(simulation.unseen(max(40_000 // length, 100))).write_parquet(self.unseen)

    @cached_property
    def table(self):
        return pl.read_parquet(self.path)

    @cached_property
    def log(self):
        return clickrank.read_log(self.table)

    @cached_property
    def bias(self):
        return clickrank.estimate_bias(self.log)

    @cached_property
    def saved(self):
        clickrank.fit(self.log).save(path := self.folder / "shop.model")
        return path

    @cached_property
    def model(self):
        return clickrank.load(self.saved)

    @cached_property
    def scores(self):
        return self.model.predict(self.table)

    def train_peer(self):
        """LightGBM has no features that are lists, so it goes without those."""
        features = [name for name in self.log.encoder.sources if self.table.schema[name] != pl.List]
        self.peer = peers.lightgbm_ranker(self.table, features, position=True)
        return self.peer

    peer = cached_property(train_peer)


def report(case):
    from clickrank.report import write_report

    write_report(case.folder / "report.html", log=case.log, bias=case.bias, model=case.model)


def metrics(case):
    for name in "ndcg", "average_precision", "reciprocal_rank", "err", "auc":
        getattr(clickrank.metrics, name)(case.table["click"], case.scores, case.table["list_id"])


READ, TRAIN, SCORE = "Polars reads", "LightGBM trains", "LightGBM scores"
RIVALS = {
    READ: (lambda case: pl.read_parquet(case.path), ()),
    TRAIN: (Case.train_peer, ("log",)),
    SCORE: (lambda case: case.peer(case.table), ("peer",)),
}
# Each step: what it does, what must be at hand before the clock starts, and its rival.
STEPS = {
    "read_log": (lambda case: clickrank.read_log(case.path), (), READ),
    "estimate_bias": (lambda case: clickrank.estimate_bias(case.log), ("log",), READ),
    "fit-100": (
        lambda case: clickrank.fit(case.table, objective="click", trees=peers.TREES).predict,
        ("table",),
        TRAIN,
    ),
    "fit": (lambda case: clickrank.fit(case.table, objective="click").predict, ("table",), TRAIN),
    "fit-lift": (lambda case: clickrank.fit(case.table, lift=True), ("table",), TRAIN),
    "compare": (lambda case: clickrank.compare(case.table), ("table",), TRAIN),
    "evaluate": (lambda case: clickrank.evaluate(case.model, case.later), ("model",), READ),
    "features": (lambda case: clickrank.features(case.log), ("log",), READ),
    "update": (lambda case: clickrank.update(case.model, case.later), ("model",), TRAIN),
    "predict": (lambda case: case.model.predict(case.table), ("scores",), SCORE),
    "rank": (lambda case: case.model.rank(case.table), ("scores",), SCORE),
    "save": (lambda case: case.model.save(case.folder / "copy.model"), ("model",), READ),
    "load": (lambda case: clickrank.load(case.saved).predict(case.table.head(100)), ("saved",), READ),
    "export": (lambda case: case.model.export(case.folder / "shop.txt"), ("model",), READ),
    "export-onnx": (lambda case: case.model.export(case.folder / "shop.onnx", to="onnx"), ("model",), READ),
    "metrics": (metrics, ("scores",), READ),
    "report": (report, ("bias", "model"), READ),
}
COMMANDS = {
    "bias": "bias {log}",
    "fit": "fit {log} -o {out}.model --no-lift",
    "fit-lift": "fit {log} -o {out}.model",
    "report": "fit {log} -o {out}.model --report {out}.html",
    "compare": "compare {log}",
    "evaluate": "evaluate {model} {later}",
    "features": "features {log} -o {out}.parquet",
    "update": "update {model} {later} -o {out}.model",
    "rank": "rank {model} {log} -o {out}.parquet",
    "export": "export {model} -o {out}.txt",
}


def in_python(case, small, names, clock, profile):
    def measure(step, needs, profiled=False):
        step(small)
        for name in needs:
            getattr(case, name)
        Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
        profiler, before, began = cProfile.Profile(clock), _megabytes("VmRSS"), clock()
        result = profiler.runcall(step, case) if profiled else step(case)
        seconds, memory, note = clock() - began, _megabytes("VmHWM") - before, ""
        if profiled:
            pstats.Stats(profiler).strip_dirs().sort_stats("cumulative").print_stats(profile)
        if callable(result):
            unseen = pl.read_parquet(case.unseen)
            note = f"NDCG@10 {true_ndcg(unseen, result(unseen)):.3f}"
        return seconds, memory, note

    rivals = {}
    for name in (name for name in STEPS if name in names):
        step, needs, rival = STEPS[name]
        if rival not in rivals:
            rivals[rival] = measure(*RIVALS[rival])
        try:
            yield name, measure(step, needs, profiled=bool(profile)), rival, rivals[rival]
        except clickrank.InputError as error:
            yield name, (np.nan, np.nan, f"refused: {error}"[:80]), rival, rivals[rival]


def process(arguments, cpu):
    """A process starts with its parent's peak memory, so GNU time, which is small, stands between."""
    command = ["time", "--format", "%e %U %S %M", sys.executable, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    wall, user, system, kilobytes = map(float, done.stderr.splitlines()[-1].split())
    return user + system if cpu else wall, kilobytes / 1024, f"exit status {done.returncode}" * bool(done.returncode)


def in_a_shell(case, names, cpu):
    reading = process(["-c", "import polars, sys; polars.read_parquet(sys.argv[1])", case.path], cpu)
    files = {"log": case.path, "later": case.later, "model": case.saved, "out": case.folder / "out"}
    for name in (name for name in COMMANDS if name in names):
        words = [word.format(**files) for word in COMMANDS[name].split()]
        yield f"clickrank {name}", process(["-m", "clickrank", *words], cpu), READ, reading


def over_http(case):
    """The median wait for one list, beside LightGBM's scoring of it with no server."""
    rows = case.table.filter(pl.col("list_id") == pl.col("list_id").first()).select(case.model.features)
    body, score = json.dumps({"candidates": rows.to_dicts()}), case.peer

    def median(action):
        waits = []
        for _ in range(REQUESTS):
            began = time.perf_counter()
            action()
            waits.append(time.perf_counter() - began)
        return statistics.median(waits), np.nan, ""

    def ask():
        connection.request("POST", "/rank", body.encode())
        assert "ranking" in json.load(connection.getresponse())

    began = time.perf_counter()
    with running("clickrank", "serve", case.saved, "--port", 0) as port:
        ready, connection = time.perf_counter() - began, http.client.HTTPConnection("127.0.0.1", port)
        seconds = median(ask)[0]
    yield "POST /rank", (seconds, np.nan, f"ready in {ready:.1f} s"), SCORE, median(lambda: score(rows))


def measurements(case, small, options):
    if "python" in options.faces:
        clock = time.process_time if options.cpu else time.perf_counter
        yield from in_python(case, small, options.only, clock, options.profile)
    if "cli" in options.faces:
        yield from in_a_shell(case, options.only, options.cpu)
    if "server" in options.faces:
        yield from over_http(case)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    faces, steps = ["python", "cli", "server"], list(STEPS | COMMANDS)
    for name, choices in ("shapes", list(SHAPES)), ("sizes", list(ROWS)), ("only", steps), ("faces", faces):
        parser.add_argument(f"--{name}", nargs="+", choices=choices, default=choices)
    parser.add_argument("--seed", type=int, default=2000)
    parser.add_argument("--folder", type=Path, help="keeps the logs between runs")
    parser.add_argument("--cpu", action="store_true", help="count processor time, for a machine that is busy")
    parser.add_argument("--profile", type=int, metavar="LINES", help="also print where each Python step's time went")
    options = parser.parse_args()
    print("| Shape | Size | Step | Seconds | MB | Beside | Seconds | MB | Ratio | |\n" + "|---" * 10 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        root = options.folder or Path(scratch)
        for shape in options.shapes:
            small = Case(root, shape, "tiny", options.seed + 1)
            for size in options.sizes:
                for step, ours, rival, theirs in measurements(Case(root, shape, size, options.seed), small, options):
                    figures = f"{ours[0]:.4f} | {ours[1]:.0f} | {rival} | {theirs[0]:.4f} | {theirs[1]:.0f}"
                    note = ours[2] + (f", against {theirs[2]}" if ours[2] and theirs[2] else "")
                    print(f"| {shape} | {size} | {step} | {figures} | {ours[0] / theirs[0]:.2f} | {note} |", flush=True)


if __name__ == "__main__":
    main()
