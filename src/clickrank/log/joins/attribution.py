"""Crediting each click and purchase to the one row that earned it.

Both sides arrive as frames of codes. A row shown has `list`, `item`, `slot` and `time`, and its places (`position`
and the like). An event has `event` (its number), `list`, `item`, `user`, `time`, `revenue` and perhaps places.
"""

from collections import Counter
from collections.abc import Callable

import polars as pl

from clickrank.log.codes import MISSING
from clickrank.log.joins.keys import UNKNOWN
from clickrank.log.times import DAY

# Rows that agree in these are one row delivered twice, and get the same feedback.
CELL = ["list", "item", "slot"]
PLACES = ("page", "position", "row", "column")
CREDIT = ["event", *CELL, "row_number", "user", "time", "shown_time", "revenue"]


class Attribution:
    def __init__(self, shown: pl.DataFrame, users: Callable[[pl.Series], pl.Series]) -> None:
        """`users` gives the user who was shown each of some rows."""
        self.shown, self.users = shown.rename({"time": "shown_time"}).with_row_index("row_number"), users
        self.dropped: Counter[str] = Counter()
        self.in_known_lists: Counter[str] = Counter()
        self.strays: dict[str, pl.Series] = {}  # events whose list is known but does not hold their item

    def clicks(self, events: pl.DataFrame, window: int) -> pl.DataFrame:
        """A click with no list id goes to its user's last sight of the item."""
        credited = [self._by_list(events, "click", window)]
        if (loose := events.filter(pl.col("list") == MISSING)).height:
            sights = self.shown.filter(pl.col("item").is_in(loose["item"].implode()))
            sights = sights.with_columns(user=self.users(sights["row_number"]), since="shown_time")
            credited.append(self._by_user(loose, sights, "click", "sight of", window))
        return self._counted(pl.concat(credited), "click repeated on one row")

    def purchases(self, events: pl.DataFrame, clicks: pl.DataFrame, window: int) -> pl.DataFrame:
        """A purchase with no list id goes to its user's last click on the item."""
        credited = [self._by_list(events, "purchase", window)]
        if (loose := events.filter(pl.col("list") == MISSING)).height:
            # A visitor may log in between the list and the click, so the click counts for both names.
            by_sight = clicks.with_columns(user=self.users(clicks["row_number"]))
            clicks = pl.concat([clicks, by_sight]).with_columns(since=pl.coalesce("time", "shown_time"))
            credited.append(self._by_user(loose, clicks, "purchase", "click on", window))
        return self._counted(pl.concat(credited), "purchase repeated on one row (its revenue is added)")

    def already_clicked(self, marked: pl.Series) -> pl.DataFrame:
        """Clicks that the rows themselves record."""
        nothing = {"event": pl.UInt32, "user": pl.String, "time": pl.Int64, "revenue": pl.Float64}
        return self.shown.filter(marked).with_columns(**{n: pl.lit(None, t) for n, t in nothing.items()}).select(CREDIT)

    def rows(self, credited: pl.DataFrame) -> pl.DataFrame:
        """The number and revenue of each row that was credited. One unknown amount makes the sum unknown."""
        revenue = pl.when(~pl.col("revenue").has_nulls()).then(pl.col("revenue").sort().sum())
        sums = credited.group_by(CELL).agg(revenue if credited["revenue"].count() else pl.col("revenue").first())
        return self.shown.select(*CELL, "row_number").join(sums, on=CELL).select("row_number", "revenue")

    def _by_list(self, events: pl.DataFrame, noun: str, window: int) -> pl.DataFrame:
        self.dropped[f"{noun} in a list that is not in the log"] += int((events["list"] == UNKNOWN).sum())
        events = events.filter(pl.col("list") >= 0)
        places = [place for place in PLACES if place in events.columns]
        named, unnamed = events.filter(pl.col("item") != MISSING), events.filter(pl.col("item") == MISSING)

        pairs = named.join(self.shown, on=["list", "item"], suffix="_shown")
        if pairs["event"].n_unique() < pairs.height:  # an item twice in a list: the event's own slot, else the first
            elsewhere = [pl.col(place).ne_missing(pl.col(f"{place}_shown")) for place in places]
            pairs = pairs.sort(*elsewhere, "slot", "shown_time").unique("event", keep="first")
        self.in_known_lists[noun] += named.height
        self.strays[noun] = named.join(pairs.select("event"), on="event", how="anti")["event"]
        self.dropped[f"{noun} on an item that is not in its list"] += len(self.strays[noun])
        pairs = pairs.select(CREDIT)

        if unnamed.height and {"position", "row"} & set(places):
            placed = unnamed.drop("item").join(self.shown, on=["list", *places])
            placed = placed.filter(pl.col("slot").n_unique().over("event") == 1).sort("shown_time")
            pairs = pl.concat([pairs, placed.unique("event", keep="first").select(CREDIT)])
        lost = unnamed.join(pairs.select("event"), on="event", how="anti").height
        self.dropped[f"{noun} with no item, and no slot that its list has"] += lost
        return self._in_time(pairs, "shown_time", noun, window)

    def _by_user(self, events: pl.DataFrame, earlier: pl.DataFrame, noun: str, what: str, window: int) -> pl.DataFrame:
        usable = events.drop_nulls(["user", "time"]).filter(pl.col("item") != MISSING)
        self.dropped[f"{noun} with no list id, and no user, item or time"] += events.height - usable.height
        earlier = earlier.select(*CELL, "row_number", "shown_time", "user", "since").drop_nulls(["user", "since"])
        # An order with a date alone may have come at any time that day.
        slack = DAY - 1 if (usable["time"] % DAY == 0).all() and (earlier["since"] % DAY != 0).any() else 0
        usable = usable.select("event", "item", "user", "time", "revenue", until=pl.col("time") + slack).sort("until")
        pairs = usable.join_asof(
            earlier.sort("since", "list", "slot", descending=[False, False, True]),
            left_on="until",
            right_on="since",
            by=["user", "item"],
            check_sortedness=False,
        ).drop_nulls("since")
        self.dropped[f"{noun} with no list id, and no earlier {what} the item by its user"] += (
            usable.height - pairs.height
        )
        return self._in_time(pairs, "since", noun, window).select(CREDIT)

    def _in_time(self, pairs: pl.DataFrame, since: str, noun: str, window: int) -> pl.DataFrame:
        """An event that seems to precede its own list is kept: clocks differ, and the list's id is better evidence."""
        timely = pairs.remove(pl.col("time") - pl.col(since) > window)
        self.dropped[f"{noun} after the window"] += pairs.height - timely.height
        return timely

    def _counted(self, credited: pl.DataFrame, reason: str) -> pl.DataFrame:
        self.dropped[reason] += credited.height - credited["row_number"].n_unique()
        return credited
