"""`clickrank serve` as a real process on loopback."""

import hashlib
import random
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

import clickrank

pytest.importorskip("uvicorn")
parser = pytest.importorskip("prometheus_client.parser")

TOKEN = {"Authorization": "Bearer s3cret"}


def version(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()[:12]


def scores(response):
    return [entry["score"] for entry in sorted(response["ranking"], key=lambda entry: entry["index"])]


def metric(client, name, **labels):
    families = parser.text_string_to_metric_families(client.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    return sum(s.value for s in samples if s.name == f"clickrank_{name}" and labels.items() <= s.labels.items())


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(scope="module")
def path(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("served") / "shop.model")
    return path


@pytest.fixture(scope="module")
def client(running, path):
    with running(path, "--max-candidates", 50, "--max-bytes", 1_000_000) as client:
        yield client


@pytest.mark.parametrize("padding", [0, 600_000])
def test_a_list_is_ranked_and_counted(client, model, frame, path, padding):
    before = metric(client, "requests_total", path="/rank", status="200"), metric(client, "candidates_total")
    response = client.post("/rank", json={"candidates": frame.to_dicts(), "context": {"x": " " * padding}}).json()
    assert scores(response) == model.predict(frame).tolist()
    assert (response["model"], response["randomized"]) == (version(path), False)
    after = metric(client, "requests_total", path="/rank", status="200"), metric(client, "candidates_total")
    assert np.subtract(after, before).tolist() == [1, 12]


def test_the_server_describes_itself(client, model, path):
    assert client.get("/health").json() == {"status": "ok", "model": version(path), "stale": False}
    assert list(client.get("/model").json()["features"]) == model.features
    assert metric(client, "model_info", version=version(path)) == 1
    rank = client.get("/openapi.json").json()["paths"]["/rank"]["post"]
    assert rank["requestBody"]["content"]["application/json"]["schema"]["required"] == ["candidates"]
    assert "openapi.json" in client.get("/docs").text


@pytest.mark.parametrize(
    ("body", "status", "field", "words"),
    [
        (b"", 400, None, "not JSON"),
        (b"\xff", 400, None, "not JSON"),
        (b'{"candidates": [{"f0": NaN}]}', 400, None, "as null"),
        (b"[" * 5000, 400, None, "not JSON"),
        (b"[]", 422, None, "candidates"),
        (b"{}", 422, "candidates", "missing"),
        (b'{"candidates": 3}', 422, "candidates", "list"),
        (b'{"candidates": [{}]}', 422, "candidates[].f0", "feature of the model"),
        (b'{"candidates": [%s1]}' % (b"1," * 50), 413, "candidates", "limit is 50"),
        (b" " * 1_000_001, 413, None, "1,000,000 bytes"),
        ([b" " * 100_000] * 11, 413, None, "1,000,000 bytes"),
    ],
    ids=range(11),
)
def test_a_bad_request_gets_a_4xx(client, body, status, field, words):
    response = client.post("/rank", content=body)
    assert (response.status_code, response.json()["field"]) == (status, field)
    assert words in response.json()["error"]
    assert client.get("/health").is_success


def test_other_refusals(client):
    assert client.get("/rank").status_code == 405
    assert client.post("/feedback", json={"list_id": 1, "item_id": 1}).status_code == 404
    for header, value in ("Host", "shop.example"), ("Origin", "http://shop.example"):
        assert client.post("/rank", json={"candidates": []}, headers={header: value}).json()["field"] == header


def test_a_port_in_use_is_one_message(client, path):
    command = [sys.executable, "-m", "clickrank", "serve", path, "--port", str(client.base_url.port)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "--port" in result.stderr


def test_models_are_swapped_under_load_and_no_request_fails(running, model, log, frame, tmp_path):
    others = [clickrank.fit(log, trees=3, seed=1), clickrank.fit(log, ranker="logistic")]
    path, expected, stop = tmp_path / "shop.model", {}, threading.Event()
    for number, each in enumerate([model, *others]):
        each.save(tmp_path / str(number))
        expected[version(tmp_path / str(number))] = each.predict(frame).tolist()
    versions, whole = list(expected), (tmp_path / "2").read_bytes()
    (tmp_path / "0").rename(path)

    with running(path) as client, ThreadPoolExecutor(3) as pool:
        seen = []

        def load():
            while not stop.is_set():
                response = client.post("/rank", json={"candidates": frame.to_dicts()}).raise_for_status().json()
                assert scores(response) == expected[response["model"]]
                seen.append(response["model"])

        def settled(number, failures):
            wait_until(lambda: metric(client, "reloads_total", result="failed") >= failures)
            count = len(seen)
            wait_until(lambda: versions[number] in seen[count:] or any(worker.done() for worker in workers))
            return client.get("/health").json()

        workers = [pool.submit(load) for _ in range(3)]
        try:
            settled(0, 0)
            (tmp_path / "1").replace(path)
            assert not settled(1, 0)["stale"]
            path.write_bytes(whole[: len(whole) // 2])
            assert settled(1, 1) == {"status": "ok", "model": versions[1], "stale": True}
            assert "damaged" in client.get("/model").json()["reload_error"]
            path.unlink()
            assert settled(1, 2)["stale"]
            path.write_bytes(whole)
            assert settled(2, 2) == {"status": "ok", "model": versions[2], "stale": False}
        finally:
            stop.set()
            for worker in workers:
                worker.result()
        assert metric(client, "requests_total", path="/rank") == len(seen)


def test_a_server_collects_the_evidence_for_the_next_model(running, model, table, path, tmp_path):
    catalogue = table.unique("sku", maintain_order=True).select("sku", *model.features)
    catalogue.write_parquet(items := tmp_path / "items.parquet")
    shown, chance, log_path = {}, random.Random(0), tmp_path / "shown.jsonl"
    with running(path, "--items", items, "--log", log_path, "--shuffle", 0.5, CLICKRANK_TOKEN="s3cret") as client:
        for headers in {}, {"Authorization": "Bearer s3cre"}, {"Authorization": "s3cret"}:
            assert client.post("/rank", json={"candidates": []}, headers=headers).status_code == 401
        assert [client.get(page).status_code for page in ("/health", "/metrics", "/model")] == [200, 401, 401]
        client.headers.update(TOKEN)
        for number in range(300):
            ids = chance.sample(catalogue["sku"].to_list(), 10)
            candidates = [*ids, {"item_id": "ad", "pinned": True, "position": 3}]
            request = {"candidates": candidates, "limit": 5, "user_id": number % 7, "list_id": f"0{number}"}
            response = client.post("/rank", json=request).json()
            for entry in response["ranking"]:
                event = {"list_id": response["list_id"], "item_id": entry["item_id"]}
                if clicked := chance.random() < 0.8 / entry["rank"]:
                    assert client.post("/feedback", json=event).status_code == 204
                if bought := clicked and chance.random() < 0.2:
                    assert client.post("/feedback", json=event | {"event": "purchase", "revenue": 5}).is_success
                shown[response["list_id"], entry["rank"]] = entry["score"], clicked, bought, response["randomized"]
        assert client.post("/feedback", json=event | {"revenue": 5}).json()["field"] == "revenue"

        catalogue.head(1).with_columns(sku=10**6).write_parquet(items)
        wait_until(lambda: client.get("/model").json()["items"]["count"] == 1)

    assert clickrank.read_log(log_path).n_rows == 300 * 5
    log = clickrank.read_log(log_path, events=tmp_path / "shown.feedback.jsonl")
    score, clicked, bought, randomized = np.array(list(shown.values())).T
    assert (log.n_lists, log.pinned.sum(), log.randomized.sum()) == (300, 300, randomized.sum() / 5)
    assert (log.click.sum(), log.purchase.sum()) == (clicked.sum(), bought.sum())
    assert list(log.reading.features) == model.features
    assert sorted(model.score_log(log)) == sorted(score)
    bias = clickrank.estimate_bias(log)
    assert bias.evidence == "randomized"
    assert bias.table().filter(pl.col("position") == 4)["examination"].item() == pytest.approx(1 / 4, abs=0.1)


def test_a_request_that_has_begun_is_answered_after_the_signal_to_stop(running, path):
    body = b'{"candidates": []}'
    with running(path) as client, socket.create_connection(("127.0.0.1", client.base_url.port), 60) as connection:
        connection.sendall(b"POST /rank HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(body))
        client.get("/health")
        client.process.terminate()
        time.sleep(0.3)
        connection.sendall(body)
        assert connection.recv(4096).startswith(b"HTTP/1.1 200")


def test_ranklens_goes_from_its_events_to_a_served_model(running, shared_data, tmp_path):
    events = shared_data / "ranklens" / "events.jsonl.gz"
    log = clickrank.read_log(events)
    model = clickrank.fit(log, trees=2, debias="none")
    model.save(tmp_path / "films.model")
    assert {"genres", "actors"} <= set(model.features)
    with running(tmp_path / "films.model", "--items", events, "--allow-unknown-items") as client:
        response = client.post("/rank", json={"candidates": log.ids("item_id").gather(log.item[:480]).to_list()})
    assert scores(response.json()) == model.score_log(log)[:480].tolist()
