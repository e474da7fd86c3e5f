# %% [markdown]
# # Explore the results
#
# Where do our numbers part from the papers', and what do $k$, the threshold and each band of frequencies
# change? Every position of every control here is a measurement on record. Nothing is interpolated.
# In the book, the address keeps your choices, so it can be shared.

# %% tags=["parameters"]
profile = "published"  # Or "quick" or "paper", whose runs are trained first if you lack them.
device = "auto"  # Or "cpu", "cuda" or "cuda:1".

# %% tags=["hide-input"]
from functools import partial

import numpy as np

from gnan_lib.site import theme
from gnan_lib.site.changes import file_name, note
from gnan_lib.site.explore import Control, Explorer, sentence
from gnan_lib.site.page import begin, provenance, say
from gnan_lib.study import gnan_frames
from gnan_lib.study.catalog import side_by_side
from gnan_lib.study.experiments import authors, gnan, graph, text
from gnan_lib.study.results import collect
from gnan_lib.study.statistics import mean_interval

begin("explore_results")
read = {}


def on_record(experiment):
    if experiment not in read:
        read[experiment] = collect(experiment(profile), device=device)
    return read[experiment]


# %% [markdown]
# ## Node classification
#
# GNAN's [Tables 2 and 3](gnan_tables), and what [the authors' weights](gnan_authors) score. Choose one data
# set or one method to see the spreads drawn.


# %% tags=["hide-input"]
def tables(name, chosen):
    """``chosen`` maps a title to its table."""
    found = [side_by_side(table, on_record(table.experiment)) for table in chosen.values()]
    cells = [row for rows in found for row in rows.values()]
    keys = [row[column] for row in cells for column in ("dataset", "method", "metric")]
    titles = {key: theme.title(key).replace("-f1", "-F1") for key in keys}
    titles |= {table.name: title for title, table in chosen.items()}
    files = {table.name: file_name(table.name) for table in chosen.values()}
    words = {"titles": titles, "files": files, "note": note()}
    return Explorer(name, "results", {"cells": cells, "colours": theme.PALETTE[:2], **words})


def numbered(chosen):
    return {f"Table {table.name.rsplit('-', 1)[1]}": table for table in chosen}


theirs = {"The authors' weights": authors.TABLES[0]}
tables("Nodes", numbered(gnan.TABLES) | theirs)

# %% [markdown]
# ## How many nodes to attend to
#
# GNAN-K keeps each node's $k$ largest wavelet entries. Each point is one short run from
# [Figure 3](gnan_sparsity), so small differences in accuracy are noise.


# %% tags=["hide-input"]
def curve(index, name, x, y, chosen):
    """One graph's line, with a large marker where ``chosen``."""
    y = [float(f"{value:.4g}") for value in y]
    style = {"colour": theme.PALETTE[2 + index % 4], "shape": index, "line": 1.5}
    marks = {"sizes": np.where(chosen, 6, 2.5), "notes": [f"{value:g}" for value in y]}
    return {"name": theme.title(name), "x": list(x), "y": y, **style, **marks}


AXES = {
    "density": {"title": "pairs attended (%)", "log": True},
    "milliseconds": {"title": "epoch (ms)", "zero": True},
    "accuracy": {"title": "test accuracy (%)"},
}


# %% tags=["hide-input"]
def sparsity(method, label, symbol, start):
    """A slider over the measured values of k, or of the threshold."""
    name, results = f"{theme.title(method)} by {symbol}", on_record(gnan.sparsity)
    points = gnan_frames.sparsity_points(results)
    points = points[points.method == method].groupby(["value", "graph"], as_index=False)
    points = points.mean(numeric_only=True)
    across = {"title": symbol, "log": True}

    def view(value):
        plots = []
        for measure, up in AXES.items():
            curves = [
                curve(index, dataset, runs.value, runs[measure], runs.value == value)
                for index, (dataset, runs) in enumerate(points.groupby("graph"))
            ]
            alt = f"Curves of {up['title']} against {symbol}, one a graph."
            plots.append({"alt": alt, "x": across, "y": up, "series": curves})
        facts = (
            f"On {theme.title(run.graph)}, {run.density:.3g} % of pairs are attended, an epoch "
            f"takes {run.milliseconds:.0f} ms and test accuracy is {run.accuracy:.1f} %."
            for run in points[points.value == value].itertuples()
        )
        return sentence(" ".join([f"{symbol} = {value:g}.", *facts]), *plots)

    values = {value: f"{value:g}" for value in points.value}
    return Explorer.of(name, [Control(f"{label}, {symbol}", values, True, start)], view)


sparsity("gnan-k", "Nodes attended", "k", start=10)

# %% [markdown]
# GNAN-T keeps every entry above a threshold $t$. A node with nothing above it attends to all nodes alike.

# %% tags=["hide-input"]
sparsity("gnan-t", "Threshold", "t", start=1e-6)

# %% [markdown]
# ## Which frequencies matter
#
# [Figures 4 and 5](gnan_bands) remove one band from a trained model's first layer and test it again. The
# slider passes through the wide bands first, then the narrower ones. These graphs have many frequencies
# at exactly 1, so it matters which end a band includes.

# %% tags=["hide-input"]
MODEL = ["method", "layers", "closed", "width"]


def ends(band):
    return [float(end) for end in band.split("–")]


def band_view(changes, band, method, layers, closed):
    """The bands as wide as ``band``, for one model. ``changes`` has an estimate for each."""
    width = changes.width[changes.band == band].iloc[0]
    rows = changes[(changes[MODEL] == [method, layers, closed, width]).all(axis=1)]
    curves, facts, order = [], [], list(changes.graph.unique())
    for dataset, own in rows.groupby("graph", sort=False):
        middles, here = [np.mean(ends(each)) for each in own.band], own.band == band
        curves.append(curve(order.index(dataset), dataset, middles, own["mean"], here))
        facts += [f"{theme.title(dataset)} {change:+.1f}" for change in own.change[here]]
    reach = [changes["mean"].min() - 3, max(changes["mean"].max(), 0) + 3]
    picture = {
        "alt": "The change in accuracy without each band of this width, one curve a graph.",
        "x": {"title": "frequency λ (removed band shaded)", "range": [0, 2]},
        "y": {"title": "change in micro-F1 (points)", "range": reach},
        "series": curves,
        "shade": ends(band),
        "height": 300,
    }
    lead = f"Change without {band}, in points, with 95 % intervals over splits"
    return sentence(f"{lead}: {'; '.join(facts)}.", picture)


# %% tags=["hide-input"]
runs = gnan_frames.band_changes(on_record(gnan.band_ablation))
by_band = runs.groupby([*MODEL, "graph", "band"], sort=False).change
changes = by_band.apply(list).map(mean_interval).reset_index()
changes["mean"] = [estimate.mean for estimate in changes.change]
controls = [
    Control("Band removed", {band: band for band in runs.band}, slider=True),
    Control("Model", {method: theme.title(method) for method in runs.method}),
    Control("Layers", {layers: str(layers) for layers in runs.layers}),
    Control("A band includes", {"left": "its lower end", "right": "its upper end"}),
]
Explorer.of("Bands", controls, partial(band_view, changes))

# %% [markdown]
# ## Graph classification
#
# The pooling paper's [Table 2](pooling_graph_results).

# %% tags=["hide-input"]
tables("Graphs", numbered(graph.TABLES))

# %% [markdown]
# ## Text classification
#
# The pooling paper's [Tables 1 and 4](pooling_text_results) and [Table 3](pooling_text_layers).

# %% tags=["hide-input"]
tables("Text", numbered(text.TABLES))

# %% [markdown]
# ## Rerun it
#
# ```bash
# gnan run explore_results                    # this page, in seconds
# gnan run explore_results -p profile quick   # trains the quick runs of every table and figure here
# ```

# %% tags=["hide-input"]
say(provenance([record for results in read.values() for record in results.records()]))
