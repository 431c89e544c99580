"""How long a new user waits: for help, and for the first demo, when nothing is compiled and no font is indexed.

Run as `python -m benchmarks.startup`. Each figure is the wall time of a fresh process.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import typer

from clickrank.cli import app

HELP_TARGET, DEMO_TARGET = 0.3, 30.0  # seconds
REPEATS = 5
LISTED = 12  # kernels


def seconds(*arguments: str, environment: dict[str, str] | None = None) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=environment)
    return time.perf_counter() - start


def empty_caches(folder: Path) -> dict[str, str]:
    return os.environ | {"NUMBA_CACHE_DIR": str(folder / "numba"), "MPLCONFIGDIR": str(folder / "matplotlib")}


def time_help() -> None:
    print(f"Help, median of {REPEATS} (target {HELP_TARGET} s)")
    for command in ["", *typer.main.get_group(app).commands]:
        median = statistics.median(seconds("-m", "clickrank", *command.split(), "--help") for _ in range(REPEATS))
        print(f"  {median:5.2f} s  clickrank {command}")


def time_demo(folder: Path) -> None:
    print(f"Demo (target {DEMO_TARGET:g} s)")
    for run in "first", "second":
        took = seconds("-m", "clickrank", "demo", str(folder / "demo"), environment=empty_caches(folder))
        print(f"  {took:5.1f} s  {run} run")


def time_kernels(folder: Path) -> None:
    seconds("-m", __spec__.name, "--record", str(folder), environment=empty_caches(folder))
    costs = json.loads((folder / "kernels.json").read_text())
    print(f"Compilation in the first demo: {sum(map(sum, costs.values())):.1f} s for {len(costs)} kernels")
    for name, each in sorted(costs.items(), key=lambda cost: -sum(cost[1]))[:LISTED]:
        print(f"  {sum(each):5.2f} s  {name}" + (f" ({len(each)} signatures)" if len(each) > 1 else ""))


def record_kernels(folder: Path) -> None:
    """Run the demo here. A kernel's time includes that of whatever it calls."""
    from numba.core import event

    with event.install_recorder("numba:compile") as recorder:
        app(["demo", str(folder / "demo")], standalone_mode=False)
    costs: dict[str, list[float]] = {}
    starts = []
    for moment, happened in recorder.buffer:
        if happened.is_start:
            starts.append(moment)
            continue
        took, function = moment - starts.pop(), happened.data["dispatcher"].py_func
        if not starts:
            costs.setdefault(f"{function.__module__}.{function.__name__}", []).append(took)
    (folder / "kernels.json").write_text(json.dumps(costs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=("help", "demo", "kernels"), help="measure only this")
    parser.add_argument("--record", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.record:
        record_kernels(options.record)
        return
    if options.part in (None, "help"):
        time_help()
    for part, measure in ("demo", time_demo), ("kernels", time_kernels):
        if options.part in (None, part):
            with tempfile.TemporaryDirectory() as folder:
                measure(Path(folder))


if __name__ == "__main__":
    main()
