"""The tasks of one barrier stage as peers in training. Spark introduces them; after that they talk directly."""

import json
import secrets
import socket
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Client, Connection, Listener
from typing import Any

from pyspark import BarrierTaskContext

from clickrank.errors import InputError
from clickrank.streaming.shards import Result
from clickrank.trees.peers import Value, among

NETWORK_MINUTES = 10  # LightGBM gives up on a silent peer after this long; Spark normally notices first


@dataclass(frozen=True)
class Failure:
    """A user's mistake, on its way to the driver. Spark would retry a task that raised it."""

    message: str


class Team:
    """The first task listens on its executor's address, and takes only those who have the key that it sent by Spark."""

    def __init__(self, context: BarrierTaskContext) -> None:
        self.rank, tasks, self.failed = context.partitionId(), context.getTaskInfos(), False
        self.size, self.host = len(tasks), socket.gethostbyname(tasks[self.rank].address.rpartition(":")[0])
        self.links: list[Connection[Any, Any]]
        if self.rank:
            host, port, key = json.loads(next(filter(None, context.allGather(""))))
            self.links = [Client((host, port), authkey=key.encode())]
            self.links[0].send(self.rank)
            return
        key = secrets.token_hex(32)
        with Listener((self.host, 0), backlog=self.size, authkey=key.encode()) as listener:
            context.allGather(json.dumps([*listener.address, key]))
            joined = [listener.accept() for _ in range(self.size - 1)]
        self.links = sorted(joined, key=lambda link: link.recv())

    def gather(self, value: Value) -> list[Value]:
        if self.rank:
            self.links[0].send(value)
            values: list[Value] = self.links[0].recv()
        else:
            values = [value, *(link.recv() for link in self.links)]
            for link in self.links:
                link.send(values)
        if failure := next((each for each in values if isinstance(each, Failure)), None):
            self.failed = True
            raise InputError(failure.message)
        return values

    def network(self) -> dict[str, Any]:
        with socket.socket() as probe:
            probe.bind((self.host, 0))
            port = probe.getsockname()[1]
            machines = ",".join(self.gather(f"{self.host}:{port}"))
        self.gather(None)  # nobody dials before every port has been let go
        shared = {"tree_learner": "data", "pre_partition": True, "time_out": NETWORK_MINUTES}
        return {**shared, "machines": machines, "num_machines": self.size, "local_listen_port": port}

    def run(self, work: Callable[[], Result]) -> Result:
        """If any task meets a user's mistake, all raise it. None has a result before all have finished."""
        try:
            with among(self):
                result = work()
            self.gather(None)
        except InputError as error:
            if not self.failed:
                self.gather(Failure(str(error)))
            raise
        finally:
            for link in self.links:
                link.close()
        return result
