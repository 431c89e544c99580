"""`Bias`: a curve for each layout, with its uncertainty and the evidence for it."""

from dataclasses import asdict, dataclass, field, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from clickrank.bias.knots import Flags, Floats, Ints, Places, interpolate, layout_places
from clickrank.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from clickrank.log import Slots

Z_95 = 1.959964
LOG_LIMIT = np.log(1e6)  # examination is kept within a millionth of the first slot's, so that its inverse is finite


@dataclass(frozen=True)
class Curve:
    """Log examination at one layout's slots, given that they were loaded, relative to the first slot."""

    values: Floats  # always finite: where `known` is false they are a guess to train on
    known: Flags
    low: Floats  # NaN where there is no interval
    high: Floats
    covariance: Floats  # between knots

    @classmethod
    def normal(cls, values: Floats, known: Flags, covariance: Floats, knot: Ints) -> "Curve":
        reach = Z_95 * np.sqrt(np.maximum(np.diag(covariance), 0))[knot]
        return cls(values, known, values - reach, values + reach, covariance)


@dataclass(frozen=True)
class LayoutBias:
    """One layout's slots, its curve, and what was counted there. Pinned rows are not counted."""

    name: str
    width: int
    slots: Places
    curve: Curve
    knot: Ints
    reach: Floats  # the chance that a slot is loaded at all
    impressions: Ints
    clicks: Ints
    purchases: Ints | None


@dataclass(frozen=True)
class CurveFit:
    """How well one kind of curve fits the evidence."""

    curve: str
    held_out: float  # log-likelihood of held-out evidence, less the best candidate's: 0 is best
    parameters: dict[str, dict[str, float]]  # by layout
    examination: list[float]  # in the order of `Bias.table()`


@dataclass(frozen=True, eq=False)
class Bias:
    """Examination relative to each layout's first slot, with 95% intervals."""

    evidence: str  # "randomized", "repeats", "features" or "none"
    estimator: str
    curve: str
    explanation: str
    notes: tuple[str, ...]
    layouts: tuple[LayoutBias, ...] = field(repr=False)
    parameters: dict[str, dict[str, float]] = field(default_factory=dict)  # of a formula, by layout
    fits: tuple[CurveFit, ...] = field(default=(), repr=False)
    shuffled_lists_needed: int | None = None  # for a curve good to 10%, where the evidence is weaker than that

    def table(self) -> "pl.DataFrame":
        """A row for each slot. Later pages allow for the chance of being loaded. What is unknown is null."""
        import polars as pl

        return pl.concat(pl.DataFrame(_columns(layout)) for layout in self.layouts).fill_nan(None)

    def at(self, slots: "Slots") -> Floats:
        """Examination to train on, which is given that the page was loaded. Always finite and above 0.

        A slot that was never seen follows its neighbours; a layout that was never seen follows the most like it.
        """
        parts = [interpolate(own.slots, own.curve.values, places) for own, places in self._matches(slots)]
        return _bounded(np.concatenate(parts))

    def reach(self, slots: "Slots") -> Floats:
        """The chance that each slot is loaded at all: 1 on the first page."""
        parts = [own.reach[_nearest(own, places)] for own, places in self._matches(slots)]
        return np.concatenate(parts)

    def draws(self, slots: "Slots", count: int, seed: int = 0) -> Floats:
        """`count` plausible curves, as [count, slot], times the chance of reaching each page."""
        generator, noise = np.random.default_rng(seed), []
        for own, places in self._matches(slots):
            variances, axes = np.linalg.eigh(own.curve.covariance)
            root = (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T
            noise.append(generator.standard_normal((count, len(root))) @ root[:, own.knot[_nearest(own, places)]])
        return _bounded(np.log(self.at(slots) * self.reach(slots)) + np.hstack(noise))

    def _matches(self, slots: "Slots") -> list[tuple[LayoutBias, Places]]:
        """For each layout of `slots`: ours of that name, else our busiest of that width, else our busiest."""
        return [
            (max(self.layouts, key=lambda own: (own.name == name, own.width == width, own.impressions.sum())), places)
            for name, width, (_, places) in zip(slots.layouts, slots.widths, layout_places(slots), strict=True)
        ]

    def to_json(self) -> dict[str, Any]:
        """Everything, as strict JSON values."""
        return dict(_plain(asdict(self)))

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Bias":
        try:
            parts = {
                "notes": tuple(saved["notes"]),
                "layouts": tuple(map(_layout_from_json, saved["layouts"])),
                "fits": tuple(CurveFit(**fit) for fit in saved["fits"]),
            }
            if not parts["layouts"]:
                raise ValueError("no layouts")
            return cls(**{**saved, **parts})
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise InputError(f"The saved position bias is damaged ({error}). Estimate it again.") from error


def _bounded(log_examination: Floats) -> Floats:
    return np.exp(np.clip(log_examination, -LOG_LIMIT, LOG_LIMIT))


def _nearest(layout: LayoutBias, places: Places) -> Ints:
    """The layout's slot at or just before each place."""
    return np.maximum(np.searchsorted(layout.slots.position, places.position, side="right") - 1, 0)


def _columns(layout: LayoutBias) -> dict[str, Any]:
    curve = layout.curve
    shown = np.where(layout.impressions > 0, layout.impressions, np.nan)
    reach = np.where(curve.known, layout.reach, np.nan)
    columns = {
        "layout": [layout.name] * len(shown),
        **{axis: getattr(layout.slots, axis).astype(np.int64) for axis in ("position", "row", "column")},
        "examination": _bounded(curve.values) * reach,
        "low": np.exp(np.clip(curve.low, -5 * LOG_LIMIT, LOG_LIMIT)) * reach,
        "high": _bounded(curve.high) * reach,
        "impressions": layout.impressions,
        "clicks": layout.clicks,
        "click_rate": layout.clicks / shown,
    }
    if layout.purchases is not None:
        columns |= {"purchases": layout.purchases, "purchase_rate": layout.purchases / shown}
    return columns


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, np.ndarray):
        return np.where(np.isnan(value), None, value.astype(object)).tolist()  # type: ignore[call-overload]
    return [_plain(inner) for inner in value] if isinstance(value, list | tuple) else value


def _layout_from_json(saved: dict[str, Any]) -> LayoutBias:
    size = len(saved["knot"])

    def per_slot(values: Any, kind: type = np.float64) -> Any:
        return np.array(values, kind).reshape(size)

    curve = saved["curve"]
    layout = LayoutBias(
        name=str(saved["name"]),
        width=int(saved["width"]),
        slots=Places(*(per_slot(saved["slots"][axis.name]) for axis in fields(Places))),
        curve=Curve(
            values=per_slot(curve["values"]),
            known=per_slot(curve["known"], np.bool_),
            low=per_slot(curve["low"]),
            high=per_slot(curve["high"]),
            covariance=np.array(curve["covariance"], np.float64).reshape(2 * [max(saved["knot"]) + 1]),
        ),
        knot=per_slot(saved["knot"], np.int64),
        reach=per_slot(saved["reach"]),
        impressions=per_slot(saved["impressions"], np.int64),
        clicks=per_slot(saved["clicks"], np.int64),
        purchases=None if saved["purchases"] is None else per_slot(saved["purchases"], np.int64),
    )
    finite = np.isfinite(layout.curve.values).all() and np.isfinite(layout.curve.covariance).all()
    if not (finite and (layout.reach > 0).all() and (layout.slots.position >= 1).all() and layout.knot.min() >= 0):
        raise ValueError("a number is out of range")
    return layout
