"""Drawing a chart as SVG that can sit inside an HTML page."""

import io
import re
from itertools import cycle
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from clickrank.report.blocks import Chart

SIZE = (4.4, 3.1)  # inches: the text is still legible when this is shrunk to a phone's width
MOST_MARKERS = 40
HEADROOM = 1.6  # an interval may run off the top, so that a huge one does not flatten the lines

# Okabe and Ito's colours, which colour-blind readers can tell apart.
STYLES: dict[str, dict[str, Any]] = {
    "estimate": {"color": "#0072b2", "linewidth": 2, "zorder": 3},
    "raw": {"color": "#d55e00", "linewidth": 1.3},
    "truth": {"color": "#111111", "linewidth": 1.3, "linestyle": "--", "marker": "", "zorder": 4},
    "other": {"linewidth": 1.1, "marker": ""},
}
OTHER_COLOURS = ("#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#777777", "#6a3d9a")
SETTINGS = {
    "svg.fonttype": "none",
    "svg.hashsalt": "clickrank",
    "font.size": 10,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#999999",
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.formatter.useoffset": False,
    "grid.color": "#e8e8e8",
    "legend.fontsize": 9,
    "legend.frameon": False,
}


def draw(chart: Chart) -> str:
    with matplotlib.style.context(["default", SETTINGS]):
        figure = Figure(figsize=SIZE, layout="constrained")
        axes = figure.add_subplot(xlabel=chart.x_label, ylabel=chart.y_label)
        _plot(axes, chart)
        figure.legend(loc="outside upper center", ncols=2 if len(chart.lines) < 5 else 3, columnspacing=1.2)
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return _inline(text.getvalue())


def _plot(axes: Axes, chart: Chart) -> None:
    colours, highest = cycle(OTHER_COLOURS), 0.0
    for line in chart.lines:
        values = np.array(line.values, float)
        style = {"marker": "o", "markersize": 3, "markevery": _marked(values)} | STYLES[line.style]
        if "color" not in style:
            style["color"] = next(colours)
        axes.plot(chart.x, values, label=line.label, **style)
        if line.band is not None:
            low, high = np.array(line.band, float)
            axes.fill_between(chart.x, low, high, color=style["color"], alpha=0.2, linewidth=0, label="95% interval")
        highest = np.nanmax(values, initial=highest)
    if chart.mark is not None:
        axes.axvline(chart.mark[0], label=chart.mark[1], color="#555555", linestyle=":", linewidth=1.2)
    if chart.from_zero:
        axes.set_ylim(0, min(axes.get_ylim()[1], HEADROOM * (highest or 1)))
    axes.xaxis.set_major_locator(MaxNLocator(nbins=6, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def _marked(values: Any) -> Any:
    """Every point of a short line. Of a long one, those between unknown neighbours, which no line would show."""
    known = np.pad(np.isfinite(values), 1)
    return known[1:-1] & ((len(values) <= MOST_MARKERS) | ~(known[:-2] | known[2:]))


def _inline(svg: str) -> str:
    """Drop what only a file of its own needs, and the names of groups, which would recur on a page."""
    svg = svg[svg.index("<svg") :]
    return re.sub(r' xmlns(:\w+)?="[^"]*"|(?<=<g) id="[^"]*"|<style.*?</style>', "", svg)
