"""`clickrank serve` beside a plain FastAPI and LightGBM service: 100 candidates x 40 features, 300 trees, on loopback.

Each is one process under Uvicorn on one core, with the same trees and requests. The rival also gets the features as a
bare matrix, which is less to parse. wrk, which must be installed, finds the most requests a second. Latency is measured
at half of a server's own most: requests arrive at random, whether or not earlier ones have been answered, and each is
timed from the moment at which it was due.
"""

import argparse
import json
import os
import re
import select
import socket
import subprocess
import sys
import tempfile
import time
from collections import deque
from contextlib import contextmanager
from pathlib import Path

import numpy as np

CANDIDATES, FEATURES, TREES, LEAVES = 100, 40, 300, 31
BODIES, CONNECTIONS = 50, 8
ROTATION = """
local requests, at = {{}}, 0
init = function()
  for body in io.lines("{bodies}") do
    requests[#requests + 1] = wrk.format("POST", nil, {{["Content-Type"] = "application/json"}}, body)
  end
end
request = function() at = at % #requests + 1; return requests[at] end
"""


def rival(path):
    """Its routes are async, which is faster here than FastAPI's pool of threads."""
    import lightgbm
    import uvicorn
    from fastapi import FastAPI
    from pydantic import BaseModel

    class Objects(BaseModel):
        candidates: list[dict[str, float]]

    class Matrix(BaseModel):
        candidates: list[list[float]]

    class Ranking(BaseModel):
        ranking: list[dict[str, int | float]]

    booster, app = lightgbm.Booster(model_file=path), FastAPI()
    names = booster.feature_name()

    def ranked(rows):
        scores = booster.predict(np.array(rows), num_threads=1)
        return {"ranking": [{"index": at, "score": float(scores[at])} for at in np.argsort(-scores).tolist()]}

    @app.post("/rank")
    async def rank(request: Objects) -> Ranking:
        return ranked([[candidate[name] for name in names] for candidate in request.candidates])

    @app.post("/matrix")
    async def matrix(request: Matrix) -> Ranking:
        return ranked(request.candidates)

    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"Serving on http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False)).run([listener])


def prepare(folder):
    import clickrank

    simulation = clickrank.simulate(lists=5000, features=FEATURES, seed=7)
    model = clickrank.fit(simulation.log, trees=TREES, leaves=LEAVES)
    model.save(folder / "shop.model")
    model.export(folder / "shop.txt")
    rows = simulation.table.select("item_id", *model.features).sample(BODIES * CANDIDATES, seed=0)
    rows.write_parquet(folder / "items.parquet")
    lists = list(rows.iter_slices(CANDIDATES))
    forms = {
        "objects": [each.to_dicts() for each in lists],
        "matrix": [each.drop("item_id").rows() for each in lists],
        "ids": [each["item_id"].to_list() for each in lists],
    }
    for form, bodies in forms.items():
        (folder / form).write_text("".join(json.dumps({"candidates": body}) + "\n" for body in bodies))
        (folder / f"{form}.lua").write_text(ROTATION.format(bodies=folder / form))


@contextmanager
def running(*arguments):
    """The server gets one core and the load another, or the kernel wakes each on the core where the other is busy."""
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[-1:])
    with subprocess.Popen([sys.executable, "-m", *map(str, arguments)], stdout=subprocess.PIPE, text=True) as process:
        os.sched_setaffinity(0, cores[:1])
        try:
            yield int(process.stdout.readline().rpartition(":")[2])
        finally:
            process.terminate()
            os.sched_setaffinity(0, cores)


def most_a_second(port, route, script, seconds):
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-s", script, f"http://127.0.0.1:{port}{route}"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in report, report
    assert "Socket errors" not in report, report
    return float(re.search(r"Requests/sec:\s*(\S+)", report)[1])


def latencies(port, route, bodies, rate, count):
    """Milliseconds for each request, and the answer to the first."""
    head = "POST {} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n"
    requests = [head.format(route, len(body)).encode() + body for body in bodies]
    idle, busy, taken = [socket.create_connection(("127.0.0.1", port)) for _ in range(4 * CONNECTIONS)], {}, []
    for connection in idle:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    gaps = np.random.default_rng(0).exponential(1 / rate, count)
    waiting = deque(enumerate((time.perf_counter() + 0.1 + gaps.cumsum()).tolist()))
    while waiting or busy:
        while waiting and idle and waiting[0][1] <= time.perf_counter():
            (number, due), connection = waiting.popleft(), idle.pop()
            connection.sendall(requests[number % len(requests)])
            busy[connection] = number, due, bytearray()
        pause = max(0, waiting[0][1] - time.perf_counter()) if waiting and idle else None
        for connection in select.select(list(busy), [], [], pause)[0]:
            number, due, received = busy[connection]
            received += connection.recv(1 << 16)
            headers, found, body = received.partition(b"\r\n\r\n")
            assert headers.startswith(b"HTTP/1.1 200"), received
            if found and len(body) == int(re.search(rb"content-length: (\d+)", headers)[1]):
                taken.append(time.perf_counter() - due)
                if number == 0:
                    first = body
                del busy[connection]
                idle.append(connection)
    for connection in idle:
        connection.close()
    return 1000 * np.array(taken), json.loads(first)["ranking"]


def measure(folder, seconds, only):
    ours = "clickrank", "serve", folder / "shop.model", "--port", 0
    theirs = "benchmarks.serving", "--rival", folder / "shop.txt"
    cases = {
        "FastAPI and LightGBM": (theirs, "/rank", "objects"),
        "FastAPI and LightGBM, a bare matrix": (theirs, "/matrix", "matrix"),
        "clickrank": (ours, "/rank", "objects"),
        "clickrank, ids alone": ((*ours, "--items", folder / "items.parquet"), "/rank", "ids"),
        "clickrank, with the log": ((*ours, "--log", folder / "shown.jsonl"), "/rank", "objects"),
    }
    print("| Server | Requests a second | At half of that: median | p99 |\n|---|--:|--:|--:|")
    answers = []
    for number, (name, (command, route, form)) in enumerate(cases.items(), 1):
        if only and number not in only:
            continue
        with running(*command) as port:
            bodies = (folder / form).read_bytes().splitlines()
            latencies(port, route, bodies, 1000, 20)
            most = most_a_second(port, route, folder / f"{form}.lua", seconds)
            taken, ranking = latencies(port, route, bodies, most / 2, int(most * seconds))
        (folder / "shown.jsonl").unlink(missing_ok=True)
        answers.append([entry["score"] for entry in ranking])
        np.testing.assert_allclose(answers[-1], answers[0], atol=1e-9)
        print(f"| {name} | {most:,.0f} | {np.median(taken):.1f} ms | {np.quantile(taken, 0.99):.1f} ms |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=int, default=3, help="of full load; half load lasts twice as long")
    parser.add_argument("--only", type=int, nargs="+", help="rows of the table, from 1")
    parser.add_argument("--folder", type=Path, help="keeps the model and the requests between runs")
    parser.add_argument("--rival", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.rival:
        return rival(arguments.rival)
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        if not (folder / "ids.lua").exists():
            prepare(folder)
        return measure(folder, arguments.seconds, arguments.only)


if __name__ == "__main__":
    main()
