"""Writing a forest for another engine. Importing this package imports nothing heavy, so help text may list ENGINES.

An engine is a row of ENGINES and a module of the same name with one function,
`render(forest, names, categories) -> str`, which checks its result with `check.check_scores` before it returns.
"""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from clickrank.errors import check_choice
from clickrank.files import replacing

if TYPE_CHECKING:
    from clickrank.trees.forest import Forest

ENGINES = {
    "lightgbm": "LightGBM's text format, for lightgbm.Booster(model_file=...)",
}


def export(
    forest: "Forest",
    names: Sequence[str],
    categories: Mapping[str, Sequence[str]],
    path: str | Path,
    to: str = "lightgbm",
) -> None:
    """Assumes a name for each feature, and for each categorical one the text of its codes, in order.

    A failure leaves any file at `path` as it was.
    """
    check_choice("engine", to, ENGINES)
    if len(names) != forest.n_features:
        raise ValueError(f"The forest has {forest.n_features} features, but {len(names)} names came with it.")
    text = import_module(f"{__name__}.{to}").render(forest, names, categories)
    with replacing(path) as scratch:
        scratch.write_bytes(text.encode())
