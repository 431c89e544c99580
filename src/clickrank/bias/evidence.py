"""Find the evidence of position bias in a log, and decide how far to trust it.

Shuffled lists are trusted once they look shuffled. Repeats are assumed to move for reasons that have nothing to do
with how good the item is, which is plausible only for the same query and unchanged features.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from clickrank.bias.counts import Counts, Lists, Tally
from clickrank.bias.em import all_pairs_likelihood, em_likelihood
from clickrank.bias.knots import Flags, Floats, Knots
from clickrank.bias.likelihood import Likelihood, connected, measure
from clickrank.bias.shuffle_check import FlaggedRows
from clickrank.errors import InputError
from clickrank.log.reading import counted

# The standard error that evidence leaves on a typical slot's log examination, even if the curve's shape is known.
GOOD = 0.04  # about 1,500 clicks on shuffled lists of 20: nothing else is worth reading the features for
WEAK = 0.11  # about 200 clicks: the features' hedged curve is about as good
USELESS = 0.25  # about 35 clicks

NOT_SHUFFLED = 0.3  # the correlation of place with item; Expedia's imperfect shuffle has half of it
ROUGHLY_SHUFFLED = 0.1
CLEAR = 3.0  # standard errors, for a difference that is plainly there
DISAGREE = 2.5  # standard errors between the slopes from shuffled lists and from repeats
LINKED_SHARE = 0.5  # of all impressions must be in slots that repeats link, or the features know more

THINNED = (
    "There were too many lists or items to count in the memory budget, so a random share of them was used. The "
    "interval allows for that; a larger memory= (--memory) would narrow it."
)

Measure = Callable[[Tally, Knots, int], Likelihood]
ON_REPEATS: dict[str, Measure] = {"repeats": measure, "em": em_likelihood, "all-pairs": all_pairs_likelihood}


@dataclass(frozen=True)
class Source:
    """One source of evidence: a likelihood for each layout."""

    layouts: list[Knots]
    likelihoods: list[Likelihood]
    groups: int
    clicks: int
    share: float = 1.0  # of the log's groups

    @cached_property
    def slope(self) -> tuple[float, float]:
        """The slope of log examination on log position, and its variance."""
        information, pull = 1e-12, 0.0
        for knots, own in zip(self.layouts, self.likelihoods, strict=True):
            depth = np.log(knots.places.position)
            information += abs(float(depth @ own.information @ depth))
            pull += float(depth @ own.pull)
        return pull / information, 1 / information

    @cached_property
    def links(self) -> list[Flags]:
        """For each layout, the knots that the evidence can compare with the first slot."""
        parts = zip(self.layouts, self.likelihoods, strict=True)
        return [connected(own.information, knots.of_slot[knots.first]) for knots, own in parts]

    def plus(self, others: list[Likelihood], weight: float = 1.0) -> "Source":
        pooled = [own + other * weight for own, other in zip(self.likelihoods, others, strict=True)]
        return Source(self.layouts, pooled, self.groups, self.clicks, self.share)


@dataclass(frozen=True)
class Evidence:
    """What a curve is to be fitted to."""

    kind: str
    estimator: str
    source: Source
    explanation: str
    overlap: float = 0.0  # the weight with which it uses clicks of ordered lists, which must not count twice
    hints: list[Likelihood] | None = None  # from the features, where the source is weak


class Search:
    """Looks through one log for evidence, and keeps notes on what it finds."""

    def __init__(self, counts: Counts, seed: int) -> None:
        self.counts, self.log, self.seed = counts, counts.log, seed
        self.notes: list[str] = []
        self.ordered: Lists = "ordered"
        self.has_features = bool(self.log.encoder.names)

    @property
    def has_ordered(self) -> bool:
        return self.counts.size(self.ordered) > 0

    def error(self, source: Source) -> float:
        """The standard error that a source leaves at a typical slot, if the curve were a power law."""
        depth = np.concatenate([np.log(k.slots.position / k.slots.position[k.first]) for k in self.counts.layouts])
        weights = np.sqrt(self.counts.impressions * (self.counts.clicks + 0.1))  # slots that nobody sees matter little
        return float(np.sqrt(source.slope[1]) * np.average(depth, weights=weights))

    def click_rate(self) -> Source:
        """The click rate by slot of the ordered lists, which is examination confounded with quality."""
        return self._source(self.counts.by_length(self.ordered), partial(measure, robust=False))

    def strongest(self) -> Evidence | None:
        """Shuffled lists, else repeats; None if the log has too little of either."""
        shuffled = self._shuffled() if self.counts.size("shuffled") else None
        if shuffled is not None and not self._looks_shuffled(shuffled):
            shuffled, self.ordered = None, "all"
        if shuffled is None:
            repeats = self._trusted_repeats()
            return None if repeats is None else self._from_repeats(repeats, "repeats")
        error = self.error(shuffled)
        if not self.has_ordered or (error <= GOOD and self.has_features):
            return self._from_shuffle(shuffled)
        repeats = self._trusted_repeats()
        if repeats is not None and self._disagree(shuffled, repeats):
            return self._from_shuffle(shuffled)
        outclassed = repeats is not None and error > max(WEAK, 2 * self.error(repeats))
        if error > USELESS or outclassed:
            self.notes.append(f"The shuffled lists have {counted(shuffled.clicks, 'click')}, too few to use.")
            return None if repeats is None else self._from_repeats(repeats, "repeats")
        return self._from_shuffle(shuffled) if repeats is None else self._pooled(shuffled, repeats)

    def shuffled_only(self) -> Evidence:
        shuffled = self._shuffled()
        if not shuffled.clicks:
            raise InputError(
                f"{self.log.name} has no shuffled list with a click, so the estimator 'randomized' has nothing to use. "
                "Name the column that flags shuffled lists with randomized=, or use the estimator 'auto'."
            )
        found = self._from_shuffle(shuffled)
        return found if self._looks_shuffled(shuffled) else Evidence("none", "randomized", shuffled, found.explanation)

    def repeats_only(self, estimator: str) -> Evidence:
        """The strictest repeats that the log has, and a warning if those cannot be trusted."""
        log, on_repeats, self.ordered = self.log, ON_REPEATS[estimator], "all"
        if log.query is not None and (log.item is not None or self.has_features):
            strict = self._source(self.counts.by_item("all", self.has_features), on_repeats)
            if strict.clicks and (self.error(strict) <= USELESS or not self.has_features):
                return self._from_repeats(strict, estimator)
        loose = None if log.item is None else self._source(self.counts.by_item("all", features=False), on_repeats)
        if loose is None or not loose.clicks:
            raise InputError(
                f"In {log.name} no clicked item was shown at two positions, so the estimator {estimator!r} has nothing "
                "to use. Name the columns with item_id= and query=, or use the estimator 'auto'."
            )
        why = "the query is not known" if log.query is None else "their features changed"
        explanation = (
            f"Measured on {loose.groups:,} items that were shown at several positions. As {why}, they may have moved "
            "because they were a better or worse match, which exaggerates the bias. Do not rely on this curve."
        )
        return Evidence("none", estimator, loose, explanation, overlap=1.0)

    def _source(self, tallies: list[Tally], on_tally: Measure = measure) -> Source:
        layouts = self.counts.layouts
        likelihoods = [on_tally(tally, knots, self.seed) for tally, knots in zip(tallies, layouts, strict=True)]
        groups, clicks = sum(len(t.clicks) for t in tallies), sum(int(t.clicks.sum()) for t in tallies)
        if (share := min(tally.share for tally in tallies)) < 1 and THINNED not in self.notes:
            self.notes.append(THINNED)
        return Source(layouts, likelihoods, groups, clicks, share)

    def _shuffled(self) -> Source:
        return self._source(self.counts.by_list("shuffled"))

    def _looks_shuffled(self, shuffled: Source) -> bool:
        """Shuffling flattens the click rate and scatters each item. Only if that is in doubt are features read."""
        (slope, variance), (ordered_slope, ordered_variance) = shuffled.slope, self.click_rate().slope
        flatter = slope - ordered_slope > CLEAR * np.sqrt(variance + ordered_variance)
        sample = FlaggedRows(self.counts.sample("shuffled"))
        found = sample.by_item()
        if not flatter:
            found = max(found, sample.by_features())
        elif found > NOT_SHUFFLED and self.has_features:  # a shuffle that is seeded by the query holds items still too
            found = sample.by_features()
        if found > NOT_SHUFFLED:
            self.notes.append(
                "The lists flagged as randomized are plainly not shuffled: a row's place can be predicted from its "
                f"item or features (correlation {found:.2f}). They are no better evidence than the other lists."
            )
        elif found > ROUGHLY_SHUFFLED:
            self.notes.append(
                f"The shuffle is imperfect: a row's place has a correlation of {found:.2f} with its item or features, "
                "so the bias may be a little overstated."
            )
        return found <= NOT_SHUFFLED

    def _trusted_repeats(self) -> Source | None:
        """Repeats of a known query in ordered lists, with unchanged features, if there are enough of them."""
        log = self.log
        if log.query is None or (log.item is None and not self.has_features):
            if log.item is not None and not self.counts.size("shuffled"):
                self.notes.append("The log names no query, so items that changed position are not used as evidence.")
            return None
        if log.item is None:
            repeats = self._source(self.counts.by_item(self.ordered, features=True))
        else:
            repeats = self._source(self.counts.by_item(self.ordered, features=False))
            if self.has_features and self.error(repeats) <= USELESS:
                repeats = self._unchanged(repeats)
        if self.error(repeats) > USELESS:
            if repeats.clicks:
                self.notes.append(f"Usable repeats have {counted(repeats.clicks, 'click')}, too few to rely on.")
            return None
        shown = [knots.total(self.counts.impressions) for knots in self.counts.layouts]
        linked = [own[links].sum() / own.sum() for own, links in zip(shown, repeats.links, strict=True) if own.any()]
        if self.has_features and max(linked) < LINKED_SHARE:
            self.notes.append("Items change position, but that links too few slots to the first to give a curve.")
            return None
        if not self.has_features:
            self.notes.append("The log has no features, so it cannot show whether items moved because they changed.")
        return repeats

    def _unchanged(self, every: Source) -> Source:
        unchanged = self._source(self.counts.by_item(self.ordered, features=True))
        moved, kept = (round(source.clicks / source.share) for source in (every, unchanged))
        if kept < 0.9 * moved:
            self.notes.append(
                f"Of {moved:,} clicks on items that changed position, {moved - kept:,} are "
                "not used as evidence, because the item's features changed too and may be why it moved."
            )
        return unchanged

    def _disagree(self, shuffled: Source, repeats: Source) -> bool:
        gap, variance = _gap(shuffled, repeats)
        if gap**2 <= DISAGREE**2 * variance:
            return False
        self.notes.append(
            f"Repeats disagree with the shuffled lists: their curve falls {'faster' if gap > 0 else 'slower'}. "
            "Only the shuffled lists are used."
        )
        return True

    def _from_shuffle(self, shuffled: Source) -> Evidence:
        lists = round(self.counts.size("shuffled") * shuffled.share)
        explanation = (
            f"Measured on {lists:,} shuffled {'lists' if self.log.has_lists else 'rows'} with {shuffled.clicks:,} "
            "clicks. There every slot holds equally good items, so a gap in clicks is a gap in attention."
        )
        if self.has_ordered:
            explanation += " The ordered lists help with the curve's fine shape, but not with how fast it falls."
        return Evidence("randomized", "randomized", shuffled, explanation)

    def _from_repeats(self, repeats: Source, estimator: str) -> Evidence:
        explanation = (
            f"Measured on {repeats.groups:,} pairs of a query and an item that were shown at several positions, with "
            f"{repeats.clicks:,} clicks. This assumes that items moved for reasons unrelated to how good they were."
        )
        return Evidence("repeats", estimator, repeats, explanation, overlap=1.0)

    def _pooled(self, shuffled: Source, repeats: Source) -> Evidence:
        """Any gap beyond chance is put down to the repeats, and lowers their weight."""
        gap, variance = _gap(shuffled, repeats)
        weight = repeats.slope[1] / (repeats.slope[1] + max(gap**2 - variance, 0.0))
        explanation = (
            f"{self._from_shuffle(shuffled).explanation} {repeats.groups:,} pairs of a query and an item that were "
            "shown at several positions agree, and are used too."
        )
        return Evidence("randomized", "randomized", shuffled.plus(repeats.likelihoods, weight), explanation, weight)


def _gap(shuffled: Source, repeats: Source) -> tuple[float, float]:
    """How much flatter the shuffled lists' curve is, in slope on log position, and the variance of that.

    The two sources weigh slots differently, so they are compared with the weights that suit both.
    """
    information, pull = 1e-12, 0.0
    for knots, first, second in zip(shuffled.layouts, shuffled.likelihoods, repeats.likelihoods, strict=True):
        depth: Floats = np.log(knots.places.position)
        split = np.linalg.pinv(first.information + second.information, 1e-10, hermitian=True)
        information += abs(float(depth @ first.information @ split @ second.information @ depth))
        pull += float(depth @ (second.information @ split @ first.pull - first.information @ split @ second.pull))
    return pull / information, 1 / information
