"""How a server is set up."""

import re
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path

from clickrank.errors import InputError, check_count, check_number

TOKEN_VARIABLE = "CLICKRANK_TOKEN"
LONGEST_LIST = 10_000  # that `read_log` takes


@dataclass(frozen=True)
class Options:
    """docs/serving.md explains each."""

    host: str = "127.0.0.1"
    port: int = 8000
    token: str | None = field(default=None, repr=False)
    items: str | Path | None = None
    encoding: str | None = None
    decimal: str | None = None
    allow_unknown_items: bool = False
    shuffle: float = 0.0
    log: str | Path | None = None
    max_candidates: int = 2000
    max_bytes: int = 4 * 2**20

    def __post_init__(self) -> None:
        check_count("port=", self.port, 0, 65_535)
        check_number("shuffle=", self.shuffle, 0, 1)
        check_count("max_candidates=", self.max_candidates, 1, LONGEST_LIST)
        check_count("max_bytes=", self.max_bytes, 100, 2**28)
        if self.token is not None and not re.fullmatch(r"[!-~]+", self.token):
            raise InputError("token= must be ASCII text without spaces, and not empty.")
        if self.token is None and not is_loopback(self.host):
            raise InputError(
                f"Other machines could reach a server on {self.host!r}, so it needs a token. "
                f"Set {TOKEN_VARIABLE} to a long random text, or give one with token=."
            )
        for name in "encoding", "decimal", "allow_unknown_items":
            if getattr(self, name) and self.items is None:
                raise InputError(f"{name}= applies only to the file of items=.")


def is_loopback(host: str) -> bool:
    """Names are not looked up, since what they stand for can change."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
