"""`clickrank serve`."""

import logging
import os
from pathlib import Path
from typing import Annotated

from clickrank import serve as server
from clickrank.cli.flags import Flag, Group, Keywords
from clickrank.cli.options import TEXT_FILES, ModelPath
from clickrank.cli.outputs import check_outputs
from clickrank.serve.options import TOKEN_VARIABLE, Options

LISTENING = Group(
    "Listening",
    {
        "host": Flag("ADDRESS", f"Any but a loopback address needs a token. Default: {Options.host}."),
        "port": Flag("N", f"0 takes any that is free. Default: {Options.port}.", int),
        "token": Flag("TEXT", f"What clients must send as a bearer token. Safer in the variable {TOKEN_VARIABLE}."),
        "max_candidates": Flag("N", f"In one request. Default: {Options.max_candidates}.", int),
        "max_bytes": Flag("N", f"In one request's body. Default: {Options.max_bytes}.", int),
    },
)
ITEMS = Group(
    "Items",
    {
        "items": Flag("FILE", "Items' features by id, so that a request can carry ids alone.", Path),
        "allow_unknown_items": Flag(
            None, "Score an id that the file lacks with missing values. Default: refuse.", bool
        ),
        **TEXT_FILES,
    },
)
EVIDENCE = Group(
    "Collecting evidence",
    {
        "shuffle": Flag("SHARE", "Show this share of lists in random order, such as 0.03. Default: 0.", float),
        "log": Flag("FILE.jsonl", "Append what was shown to this file, and feedback to FILE.feedback.jsonl.", Path),
    },
)


def serve(
    model_path: ModelPath,
    *,
    listening: Annotated[Keywords, LISTENING],
    items: Annotated[Keywords, ITEMS],
    evidence: Annotated[Keywords, EVIDENCE],
) -> None:
    """Rank lists over HTTP, and take a new model whenever its file changes."""
    check_outputs({"--log": evidence.get("log")}, [model_path, items.get("items")])
    if token := os.environ.get(TOKEN_VARIABLE):
        listening.setdefault("token", token)
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("clickrank.serve").setLevel(logging.INFO)

    def announce(url: str) -> None:
        print(f"Serving on {url}\nPOST candidates to /rank, or open /docs. Stop with Ctrl-C.", flush=True)

    server.serve(model_path, on_ready=announce, **listening, **items, **evidence)
