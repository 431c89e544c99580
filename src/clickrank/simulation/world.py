"""A simulated log together with the truth behind it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from clickrank.curves.walks import Floats
from clickrank.errors import InputError, check_count
from clickrank.log import Log, read_log
from clickrank.simulation.catalogue import Catalogue
from clickrank.simulation.graded import GradedTable
from clickrank.simulation.items import Items
from clickrank.simulation.recording import record
from clickrank.simulation.serving import EMPTY, Integers, Served, in_slots, pinned_slots, reorder, serve
from clickrank.simulation.settings import MAX_ROWS, Settings
from clickrank.simulation.visitors import Visitors

# Each stage draws from its own stream, so that changing the users, say, leaves the items and their order alone.
WORLD, ITEMS, SERVING, VISITS, UNSEEN, SHUFFLES, TIES, VISITORS = range(8)
CURVE_ROWS = 500_000  # Shuffled rows behind the true curve: enough for three digits where it is not exact.


@dataclass(frozen=True, repr=False, eq=False)
class Simulation:
    """`table` is the log. `truth` has a row for each of its rows; `simulate` describes both."""

    settings: Settings
    table: pl.DataFrame
    truth: pl.DataFrame
    _world: Catalogue | GradedTable
    _served: Served  # Every list in full.
    _logged: Served  # The lists and pages that are in the table.
    _attraction: Floats  # Of each item.
    _visitors: Visitors

    def __repr__(self) -> str:
        return (
            f"Simulation({len(self._logged.item):,} lists, {self.table.height:,} rows, "
            f"{self.table['click'].sum():,} clicks by {self.settings.users} users)"
        )

    @cached_property
    def log(self) -> Log:
        """The table as `read_log` reads it. Its canonical order is the table's order."""
        return read_log(self.table)

    @cached_property
    def examination(self) -> pl.DataFrame:
        """The true curve: layout, position, row, column, examination, page and reach.

        `examination` is the click rate that each slot would have if the lists were shuffled, relative to the first
        slot's. For cascade and trust users, and with habits, that is an average over this log's items and visitors,
        good to two or three digits; otherwise it is exactly the relative chance of being examined. It includes
        `reach`, the chance that the slot's page is loaded.
        """
        rng = _stream(self.settings, SHUFFLES)
        served = self._served.item
        # Taking the longest list makes sure that every slot has an item.
        lists = np.append(rng.integers(len(served), size=CURVE_ROWS // served.shape[1]), np.argmax(served[:, -1]))
        item, visitor = served[lists], self._served.visitor[lists]
        item = reorder(item, rng.random(item.shape), item == EMPTY)
        attraction = in_slots(self._attraction, item) * self._visitors.liking(visitor, item)
        attention = self._visitors.attention(visitor, item.shape[1])
        user, slot, tables = self.settings.user(), np.arange(item.shape[1]), []
        for layout, width in self.settings.widths.items():
            chances = user.chances(attraction, width, attention)
            rate = chances.clicked.sum(axis=0) / attraction.sum(axis=0)
            columns = {"layout": layout, "position": slot + 1, "row": slot // width + 1, "column": slot % width + 1}
            paging = {"page": slot // user.page_size + 1, "reach": chances.loaded.mean(axis=0, where=item != EMPTY)}
            tables.append(pl.DataFrame({**columns, "examination": rate / rate[0], **paging}))
        return pl.concat(tables)

    def unseen(self, lists: int = 2_000, seed: int = 0, *, source: Any = None) -> pl.DataFrame:
        """All candidates of queries that the log does not hold: list_id, the features and the columns of `truth`.

        A simulation from a graded table takes held-out rows of it as `source` instead of `lists` and `seed`.
        """
        if isinstance(self._world, GradedTable):
            if source is None:
                raise InputError("A graded table has no further queries. Pass held-out rows as unseen(source=...).")
            return self._world.items(source).table()
        if source is not None:
            raise InputError("unseen(source=...) is for a simulation that was made from a graded table.")
        check_count("lists", lists, 1, MAX_ROWS)
        check_count("seed", seed, 0, 2**64)
        return self._world.items(lists, _stream(self.settings, UNSEEN, seed)).table()

    def true_lift(self, scores: ArrayLike) -> dict[str, float]:
        """The lift in "click", and any "purchase" and "revenue", from ordering the unshuffled lists by these scores.

        There is a score for each row of `table`, and 0.12 means 12% more. Both orders of the logged rows are shown to
        each list's visitor, whose feedback is computed exactly. Pinned rows keep their slots and count on both sides.
        Tied scores are put in a random order.
        """
        values = np.asarray(scores, dtype=np.float64)
        if values.shape != (self.table.height,) or np.isnan(values).any():
            raise InputError(f"true_lift needs a score, not NaN, for each of the table's {self.table.height:,} rows.")
        present, ordered = self._logged.item != EMPTY, ~self._logged.shuffled
        if not ordered.any():
            raise InputError("Every list was shuffled, so there is no production order to compare with.")
        row = np.where(present, np.cumsum(present).reshape(present.shape) - 1, EMPTY)[ordered]
        fixed = (row == EMPTY) | pinned_slots(self.settings, row.shape[1])
        mixed = reorder(row, _stream(self.settings, TIES).random(row.shape), fixed)
        lists = self._logged.take(ordered)
        before, after = self._feedback(row, lists), self._feedback(reorder(mixed, values[mixed], fixed), lists)
        return {measure: after[measure] / before[measure] - 1 for measure in before}

    def _feedback(self, row: Integers, lists: Served) -> dict[str, float]:
        """Expected totals when each slot shows this row of the table."""
        attraction = in_slots(self.truth["attraction"].to_numpy(), row)
        attention = self._visitors.attention(lists.visitor, row.shape[1])
        clicked, attracted = np.empty((2, *row.shape))
        for layout, width in enumerate(self.settings.widths.values()):
            own = lists.layout == layout
            chances = self.settings.user().chances(attraction[own], width, attention[own])
            clicked[own], attracted[own] = chances.clicked, chances.attracted
        totals = {"click": float(clicked.sum())}
        if self.settings.purchases:
            for measure, column in (("purchase", "purchase_chance"), ("revenue", "expected_revenue")):
                per_click = (self.truth[column] / self.truth["attraction"]).to_numpy()
                totals[measure] = float((attracted * in_slots(per_click, row)).sum())
        return totals


def simulate(lists: int = Settings.lists, seed: int = 0, **options: Any) -> Simulation:
    """Simulate a click log whose truth is known. The seed fixes the world (what is relevant) as well as the log.

    Items, from the built-in catalogue:
        features=20          numeric float32 columns f0, f1, ...
        categorical=0        further text columns c0, c1, ... (2 for "skewed" relevance)
        missing=0.0          share of empty values in every third numeric feature
        relevance="smooth"   "linear", "smooth", "steps" or "skewed"
        candidates=None      items a query has; production shows its top. By default the longest list
        skill=0.6            correlation between production's score and relevance, as far as the features give it
    or from a graded table:
        source=None          a file, frame or Log with list_id (or query), label and features
        trained_on=0.03      share of its queries (at least 10) that production's linear ranker learned from
    Lists:
        length=20            slots, or (shortest, longest)
        queries=None         distinct queries. By default each list has its own, or all of a source's are asked
        zipf=0.0             query popularity falls as 1 / rank ** zipf; 0 is uniform
        hidden=0.0           share of relevance's variance that production knows and no feature shows. With a
                             source, the share of production's variance that is the grade itself
        noise=0.3            added to production's score (whose spread is about 1) anew for each list; 0 is fixed
        shuffled=0.0         share of lists that are shown in random order
        pinned=()            positions that hold an ad: a fixed, arbitrary candidate of the query
        grid=None            a width, or {layout: width} with equal traffic for each layout
        page_size=None       slots a page; a later page is loaded, and logged, with chance next_page=0.3
    Users:
        users="position"     "position" (eta=1), "cascade" (alpha=0.92, satisfied=0.5), "trust" (eta=1, trust=0.35),
                             "row-skipping" (alpha=0.8, gamma=0.3), "slower-decay" (alpha=0.82, beta=1.04) or
                             "middle-bias" (alpha=0.9, sigma=1); each parameter is a keyword
        click_scale=0.6      click chance of an examined item of the top grade; grade 0 gets a tenth of it
        purchases=False      adds purchase and revenue, and the catalogue's feature price
        purchase_rate=0.15   chance that a click on an average item ends in a purchase
        visitors=None        distinct values of user_id
        habits=0.0           0 to 1: how far each visitor neglects the slots away from a favourite one
        tastes=0.0           0 to 1: how far each visitor neglects one end of the first feature's range
        days=None            days that timestamp spans, rising with list_id
        only_clicked=False   drop the lists without a click, which leaves fewer than `lists`

    The result has:
        table                the log, by list and position: list_id, query, item_id, position, click, the features,
                             and the other roles as asked for
        log                  `read_log(table)`, in the same row order
        truth                for each row of the table: grade (0 to 4, or the source's label), attraction (click
                             chance when examined), production (its score before noise), and with purchases
                             purchase_chance and expected_revenue (both when examined). With habits, also attention:
                             the share of the slot's usual examination that this visitor gives it
        examination          the true curve: layout, position, row, column, examination, page, reach
        unseen(lists, seed)  all candidates of new queries: list_id, the features and the truth's columns.
                             For a graded table, `unseen(source=held_out_rows)`
        true_lift(scores)    {"click": ..., "purchase": ..., "revenue": ...} for scores of the table's rows
    """
    settings = Settings.from_options(lists=lists, seed=seed, **options)
    world, items = _make_items(settings)
    served = serve(items, settings, _stream(settings, SERVING))
    visitors = Visitors.of(items, settings, _stream(settings, VISITORS))
    table, logged = record(items, served, visitors, settings, _stream(settings, VISITS))
    truth, attraction = visitors.truth(items, logged), items.truth["attraction"].to_numpy()
    return Simulation(settings, table, truth, world, served, logged, attraction, visitors)


def _make_items(settings: Settings) -> tuple[Catalogue | GradedTable, Items]:
    if settings.source is None:
        settings.check_size(settings.lists * settings.lengths[1], settings.features)
        catalogue = Catalogue(settings, _stream(settings, WORLD))
        return catalogue, catalogue.items(settings.queries or settings.lists, _stream(settings, ITEMS))
    graded = GradedTable(settings, _stream(settings, WORLD))
    settings.check_size(settings.lists * settings.lengths[1], len(graded.log.encoder.names))
    if (settings.queries or 0) > graded.log.n_lists:
        raise InputError(f"queries={settings.queries}, but {graded.log.name} has only {graded.log.n_lists:,}.")
    return graded, graded.items()


def _stream(settings: Settings, stage: int, seed: int = 0) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(settings.seed, spawn_key=(stage, seed)))
