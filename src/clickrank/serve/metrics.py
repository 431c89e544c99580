"""What a server tells Prometheus."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector, generate_latest

from clickrank.serve.messages import Fields
from clickrank.serve.ranker import Ranker

SECONDS = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"clickrank_{name}", text, labels, registry=registry)

        self._requests = counter("requests", "Requests answered.", "path", "status")
        self._seconds = Histogram("clickrank_rank_seconds", "Time to answer /rank.", buckets=SECONDS, registry=registry)
        self._candidates = counter("candidates", "Candidates scored.")
        self._shuffled = counter("shuffled_lists", "Lists that were shuffled.")
        self._unknown = counter("unknown_items", "Candidates that were scored without the file of items' features.")
        self._reloads = counter("reloads", "Changes of the model or of the file of items.", "result")
        self._stale = Gauge("clickrank_stale", "1 while the latest files cannot be loaded.", registry=registry)
        self._model = Info("clickrank_model", "The model that is being served.", registry=registry)
        self.lost_rows = counter("lost_log_rows", "Rows that could not be written to the log.")

    def answered(self, path: str, status: int, seconds: float) -> None:
        self._requests.labels(path, status).inc()
        if path == "/rank":
            self._seconds.observe(seconds)

    def ranked(self, candidates: int, response: Fields) -> None:
        self._candidates.inc(candidates)
        if response["randomized"]:
            self._shuffled.inc()
        if unknown := response.get("unknown_items"):
            self._unknown.inc(len(unknown))

    def reloaded(self, worked: bool) -> None:
        self._reloads.labels("ok" if worked else "failed").inc()
        self._stale.set(not worked)

    def serving(self, ranker: Ranker) -> None:
        self._model.info({"version": ranker.version, "ranker": ranker.model.ranker})

    def text(self) -> bytes:
        return generate_latest(self._registry)
