"""One look for every figure: one colour and one name a method."""

import io
from collections import ChainMap
from collections.abc import Iterable
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gnan_lib import methods as table
from gnan_lib.datasets.table import GRAPH_SETS, NODE_SETS, TEXT_SETS
from gnan_lib.study.statistics import mean_interval

BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = PALETTE = table.PALETTE
INK, GREY = table.INK, table.GREY
WIDTH = 7.2
"""A figure's width in inches: that of the book's text column."""

_METHODS = ChainMap(table.NODE_METHODS, table.GRAPH_METHODS, table.TEXT_METHODS)
_ROWS: ChainMap[str, Any] = ChainMap(_METHODS, NODE_SETS, GRAPH_SETS, TEXT_SETS)
_OTHER_TITLES = {"com-dblp": "com-DBLP", "f1": "F1", "mismatched": "Mismatched accuracy"}


def colour(method: str) -> str:
    """Self-attention is blue whatever its layers, and what has no row is grey."""
    if method.startswith("layers-"):
        return BLUE
    return _METHODS[method].colour if method in _METHODS else GREY


def title(name: str) -> str:
    """A name as print spells it. A task may be followed by a metric, as in ``"mrpc f1"``."""
    if name in _ROWS:
        return _ROWS[name].title
    if name.startswith("layers-"):
        span = name.removeprefix("layers-").replace("-", "–")
        return f"Layers {span}" if "–" in span else f"Layer {span}"
    task, _, metric = name.partition(" ")
    if task in TEXT_SETS:
        return f"{title(task)} {metric if metric == 'accuracy' else title(metric)}"
    return _OTHER_TITLES.get(name, name[:1].upper() + name[1:])


def palette(methods: Iterable[str]) -> dict[str, str]:
    """Seaborn's ``palette`` for a column of these methods' titles."""
    return {title(method): colour(method) for method in methods}


def error_bar(values: pd.Series, test_to_train: float = 0.0) -> tuple[float, float]:
    """Seaborn's ``errorbar`` for the interval that the text and the tables give."""
    estimate = mean_interval(values, test_to_train)
    return estimate.low, estimate.high


def panels(
    count: int, columns: int = 3, height: float = 2.4, **options: Any
) -> tuple[Figure, list[Axes]]:
    """``count`` panels, at most ``columns`` a row, each ``height`` inches tall."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure, grid = plt.subplots(
        rows, columns, figsize=(WIDTH, rows * height + 0.4), squeeze=False, **options
    )
    for spare in grid.flat[count:]:
        spare.remove()
    return figure, list(grid.flat[:count])


def label_axes(figure: Figure, x: str, y: str = "") -> None:
    """One label an axis for all panels, in place of those that seaborn gives each."""
    for ax in figure.axes:
        ax.set(xlabel="", ylabel="")
    figure.supxlabel(x, size="medium")
    figure.supylabel(y, size="medium")


def legend(figure: Figure, source: Axes, columns: int = 5) -> None:
    """One legend above all panels, in place of theirs, with each of ``source``'s labels once."""
    handles, labels = source.get_legend_handles_labels()
    entries = dict(zip(labels, handles, strict=True))
    for ax in figure.axes:
        if own := ax.get_legend():
            own.remove()
    figure.legend(entries.values(), entries, loc="outside upper center", ncols=columns)


def png(figure: Figure, dpi: int | None = None) -> bytes:
    """At the theme's resolution, unless told."""
    figure.savefig(image := io.BytesIO(), format="png", dpi=dpi)
    return image.getvalue()


def apply() -> None:
    """Set matplotlib's defaults. Figures keep a white ground, so they read on a dark page too."""
    sns.set_theme(
        context="notebook",
        style="ticks",
        palette=list(PALETTE),
        font="DejaVu Sans",
        font_scale=0.82,
        rc={
            "figure.figsize": (WIDTH, 3.2),
            "figure.constrained_layout.use": True,
            "savefig.dpi": 180,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.linewidth": 0.8,
            "axes.edgecolor": GREY,
            "axes.titleweight": "bold",
            "axes.titlelocation": "left",
            "axes.grid": True,
            "axes.grid.axis": "y",
            "grid.color": "#E8EBEF",
            "legend.frameon": False,
            "lines.markersize": 4.5,
            "text.color": INK,
            "xtick.major.width": 0.8,
            "ytick.major.width": 0.8,
        },
    )
