"""Writing a model for another engine. Importing this package imports nothing heavy, so help text may list ENGINES.

An engine is a row of ENGINES and a function `(scorer, features) -> Rendered`, which has checked what it returns.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from clickrank.errors import InputError, check_choice, check_extra
from clickrank.files import replacing

if TYPE_CHECKING:
    from clickrank.export.features import Rendered
    from clickrank.rankers.task import Scorer


@dataclass(frozen=True)
class Engine:
    render: str  # module:function within this package
    summary: str
    options: tuple[str, ...] = ()  # the keywords that its function takes


ENGINES = {
    "lightgbm": Engine("lightgbm:render", "LightGBM's text format, for lightgbm.Booster(model_file=...)"),
    "elasticsearch": Engine(
        "ltr_plugin:for_elasticsearch", "an upload for its Learning to Rank plugin", ("version", "name")
    ),
    "opensearch": Engine("ltr_plugin:for_opensearch", "an upload for its Learning to Rank plugin", ("version", "name")),
    "solr": Engine("solr:render", "a MultipleAdditiveTreesModel for its model store", ("version", "name")),
    "vespa": Engine("vespa:render", 'a file for the lightgbm("...") rank feature'),
    "onnx": Engine("onnx.render:render", "a graph from one float32 matrix to scores, for any ranker"),
}


@dataclass(frozen=True)
class Exported:
    """What an export wrote, and what its user must know to get the model's scores from the engine."""

    path: Path
    feature_list: Path
    notes: tuple[str, ...]


def feature_list_path(path: str | Path) -> Path:
    return Path(f"{path}.features.json")


def export(
    scorer: "Scorer",
    names: Sequence[str],
    categories: Mapping[str, Sequence[str]],
    path: str | Path,
    to: str = "lightgbm",
    *,
    version: str | None = None,
    name: str | None = None,
    missing_as_zero: bool = False,
    lists: Mapping[str, Sequence[str]] | None = None,
    rates: Sequence[str] = (),
) -> Exported:
    """Assumes a name for each feature, and for each categorical one the text of its codes, in order.

    `version` is the engine's, and `name` the model's there. `missing_as_zero` exports a model that scores a missing
    number as it does 0. `lists` is the encoder's, and `rates` names the features that the model looks up itself.
    A failure leaves any file at `path` as it was.
    """
    from clickrank.export.features import Features, with_origins
    from clickrank.export.thresholds import with_missing_as_zero
    from clickrank.trees.forest import Forest

    check_choice("engine", to, ENGINES)
    if len(names) != scorer.n_features:
        raise ValueError(f"The model has {scorer.n_features} features, but {len(names)} names came with it.")
    if to == "onnx":
        check_extra("onnx", "Exporting to ONNX", "onnx", "onnxruntime")
    options = _options(to, Path(path), version=version, name=name)
    if isinstance(scorer, Forest):
        scorer = with_missing_as_zero(scorer) if missing_as_zero else scorer
    elif to != "onnx" or missing_as_zero:
        lacking = "missing_as_zero=" if to == "onnx" else f"The export to {to}"
        raise InputError(
            f"{lacking} is for models that are made of trees, and this one is not. Export it as it is with to='onnx', "
            "serve it with clickrank serve, or fit the default ranker."
        )
    render = resolve_name(f"{__name__}.{ENGINES[to].render}")
    try:
        rendered = render(scorer, Features(names, categories), **options)
    except RecursionError:
        raise InputError(f"A tree is too deep for {to} to read. Fit the model with fewer leaves=.") from None
    return _write(with_origins(rendered, lists or {}, rates), Path(path), to)


def _options(to: str, path: Path, **given: str | None) -> dict[str, Any]:
    for option, value in given.items():
        if value is not None and option not in ENGINES[to].options:
            others = ", ".join(engine for engine, row in ENGINES.items() if option in row.options)
            raise InputError(f"{option}= does not apply to {to}. It is for: {others}.")
    given["name"] = given["name"] or path.stem
    return {option: given[option] for option in ENGINES[to].options}


def _write(rendered: "Rendered", path: Path, to: str) -> Exported:
    """Neither file takes its place until both are complete."""
    beside = feature_list_path(path)
    listing = {"engine": to, "notes": rendered.notes, "offset": rendered.offset, "features": rendered.features}
    contents = {path: rendered.content, beside: json.dumps(listing, indent=1, ensure_ascii=False).encode()}
    with ExitStack() as files:
        for target in reversed(contents):  # The model moves first, so that its failure also keeps the old list.
            files.enter_context(replacing(target)).write_bytes(contents[target])
    return Exported(path, beside, tuple(rendered.notes))
