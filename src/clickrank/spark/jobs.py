"""Running a Spark action so that it ends, in a result or in one clear message."""

import re
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context

from py4j.protocol import Py4JError
from pyspark import SparkContext
from pyspark.errors import PySparkException

from clickrank.errors import InputError
from clickrank.progress import advance

PATIENCE = "spark.clickrank.patience"  # seconds that a job may wait with no task running
DEFAULT_PATIENCE, LOOK_EVERY = 300, 0.5
GROUP = ("spark.jobGroup.id", "spark.job.description", "spark.job.interruptOnCancel")


@contextmanager
def explaining(what: str) -> Iterator[None]:
    try:
        yield
    except (Py4JError, PySparkException) as error:
        raise InputError(f"{what}: {_cause(str(error))}.") from error


@contextmanager
def watched(context: SparkContext, stage: str) -> Iterator[None]:
    """Spark retries a lost task, but waits for ever for an executor to run it on. This gives up instead."""
    group, done, stalled = f"clickrank-{secrets.token_hex(4)}", threading.Event(), threading.Event()
    advance(stage)
    with explaining(f"Spark failed while {stage.lower()}, and nothing was made from the part that it finished"):
        patience = float(context.getLocalProperty(PATIENCE) or context.getConf().get(PATIENCE) or DEFAULT_PATIENCE)
        before = {name: context.getLocalProperty(name) for name in GROUP}
        context.setJobGroup(group, f"clickrank: {stage}", interruptOnCancel=True)
        watch = (_watch, context, group, stage, patience, done, stalled)
        threading.Thread(target=copy_context().run, args=watch, daemon=True).start()
        try:
            yield
        except (Py4JError, PySparkException):
            if not stalled.is_set():
                raise
            raise InputError(
                f"Spark had no executor for {patience:g} seconds while {stage.lower()}, so it gave up. If "
                f"executors were lost, restore them and run it again. If the cluster is only busy, raise {PATIENCE}."
            ) from None
        finally:
            done.set()
            for name, value in before.items():
                context.setLocalProperty(name, value)  # type: ignore[arg-type]


def _watch(
    context: SparkContext, group: str, stage: str, patience: float, done: threading.Event, stalled: threading.Event
) -> None:
    tracker, last_busy, finished = context.statusTracker(), time.monotonic(), -1
    with suppress(Py4JError):  # Spark has gone, which the action finds too
        while not done.wait(LOOK_EVERY):
            jobs = [tracker.getJobInfo(job) for job in tracker.getJobIdsForGroup(group)]
            running = [job for job in jobs if job and job.status == "RUNNING"]
            stages = [own for job in running for number in job.stageIds if (own := tracker.getStageInfo(number))]
            completed = sum(own.numCompletedTasks for own in stages)
            if not running or completed != finished or any(own.numActiveTasks > 0 for own in stages):
                last_busy, finished = time.monotonic(), completed
            elif time.monotonic() - last_busy > patience:
                stalled.set()
                context.cancelJobGroup(group)
            if stages and not done.is_set():
                advance(stage, completed, sum(own.numTasks for own in stages))


def _cause(trace: str) -> str:
    """The Python error within a trace if there is one, else Spark's own first line."""
    lines = [line.strip(": ") for line in trace.splitlines() if line.strip()]
    python = [line for line in lines if re.match(r"(?!java|org|scala)[\w.]*Error: ", line)]
    own = [line for line in lines if not line.startswith("An error occurred while calling")]
    return re.sub(r"^(org|java)[\w.]+: ", "", (python or own or ["no reason was given"])[0])[:400].rstrip(".")
