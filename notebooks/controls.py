# %% [markdown]
# # Does the spectral attention do the work?
#
# How much of [GNAN-K's accuracy](gnan_tables) is owed to attention over the graph? These experiments
# are ours, not the paper's.

# %% tags=["parameters"]
profile = "published"  # Or "quick" or "paper", with their own values for what you leave alone.
device = "auto"  # Or "cpu", "cuda" or "cuda:1".
graphs = ["cornell", "texas", "wisconsin", "chameleon", "cora"]  # Any of Table 2's.
runs = 10  # But 3 on Chameleon and Cora, and 5 on the generated graphs.
homophilies = [0.0, 0.15, 0.3, 0.5, 0.7, 0.85, 1.0]  # Of the generated graphs.

# %% tags=["hide-input"]
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns

from gnan_lib.site import spectra, theme
from gnan_lib.site.node_findings import attention_shares
from gnan_lib.site.page import begin, listed, provenance, say, show
from gnan_lib.site.tables import plain
from gnan_lib.study.experiments import controls as experiments
from gnan_lib.study.experiments.gnan import threshold_choices
from gnan_lib.study.experiments.node_settings import overlap
from gnan_lib.study.gnan_frames import band_changes
from gnan_lib.study.results import collect
from gnan_lib.study.statistics import mean_interval

given = begin("controls")
results = collect(experiments.controls(profile, given.graphs, runs=given.runs), device=device)
scores = 100 * results.frame.pivot_table(
    "test_accuracy", ["dataset", "split", "seed"], "method", sort=False
)
# By graph: a row a run, and a column a control.
changes = dict(list(scores.sub(scores["gnan-k"], axis=0).groupby("dataset", sort=False)))
alone = {theme.title(g): mean_interval(change["self"], overlap(g)) for g, change in changes.items()}
say(
    "Restricting GNAN-K to the node itself, which makes it an MLP, changes its accuracy on "
    f"{listed(f'{graph} by **{change:+.1f}**' for graph, change in alone.items())} points, with 95 % intervals."
)

# %% tags=["hide-input"]
names = {
    "self": "The node itself only",
    "heat": "Fixed heat kernel",
    "frozen": "Filter frozen at the start",
    "rewired": "Rewired graph",
    "without-low": "Retrained without 0–1",
    "without-high": "Retrained without 1–2",
}
style = {
    "orient": "y",
    "linestyle": "none",
    "linewidth": 1.5,
    "markersize": 3.5,
    "color": theme.BLUE,
}
figure, axes = theme.panels(len(changes), height=2.0, sharey=True)
for ax, (graph, change) in zip(axes, changes.items(), strict=True):
    interval = partial(theme.error_bar, test_to_train=overlap(graph))
    sns.pointplot(change[list(names)].rename(columns=names), errorbar=interval, ax=ax, **style)
    ax.axvline(0, color=theme.GREY, linewidth=0.8)
    ax.set_title(f"{theme.title(graph)} (n = {len(change)})")
    ax.yaxis.grid(True)
theme.label_axes(figure, "change in test accuracy from GNAN-K (points)")
show(
    figure,
    "Each control retrains GNAN-K from the same seed, on the same split, with one thing taken away. A dot "
    "at zero means that the thing was not needed. Intervals are at 95 %, widened for overlapping splits.",
    "The change in accuracy under six controls, with intervals, a panel for each graph.",
)

# %% [markdown]
# The heat kernel has scales from ½ to 2 across the heads. Rewiring keeps every node's degree and shuffles
# its neighbours. No control was tuned: each keeps the settings that suit the full model, which favours the
# full model.
#
# ## Where attention goes

# %% tags=["hide-input"]
rows = {}
for (graph, method, layer), shares in attention_shares(results).drop(columns="all").iterrows():
    row = rows.setdefault(f"{theme.title(graph)}, {theme.title(method)}", {})
    row[f"Layer {layer}"] = spectra.slashed(shares)
plain(
    pd.DataFrame(rows).T,
    "Attention (%) on the node itself / at 1 / 2 / 3 / 4 or more hops, on average. Any remainder is "
    "spread over all nodes alike.",
)

# %% [markdown]
# ## Removing a band, and retraining without it
#
# The paper [removes a band from a trained model](gnan_bands) and reads the loss as information that the
# band carried. If that were so, a model trained without the band should lose as much. In both cases the
# first layer's response is zero on the band, and λ = 1 counts as high.

# %% tags=["hide-input"]
halves = collect(experiments.halves_at_test_time(profile, given.graphs, given.runs), device=device)
removed = band_changes(halves).query("closed == 'left'").groupby(["graph", "band"]).change
rows = {}
for graph, change in changes.items():
    for control, band in {"without-low": "0–1", "without-high": "1–2"}.items():
        at_test_time = mean_interval(-removed.get_group((graph, band)), overlap(graph))
        rows[f"{theme.title(graph)}, without {band}"] = {
            "Removed at test time": f"{at_test_time:+.1f}",
            "Retrained without it": f"{mean_interval(-change[control], overlap(graph)):+.1f}",
        }
plain(pd.DataFrame(rows).T, "The accuracy that GNAN-K loses, in points, with 95 % intervals.")

# %% [markdown]
# Retraining is not a clean test either. A filter with a gap cannot be the identity, so it hinders even a
# model that wants only the node itself. Read it beside the first control: where a network that sees no
# edges loses nothing, a band can matter only as a means of ignoring the graph.

# %% tags=["hide-input"]
unharmed = [graph for graph, change in alone.items() if not change.high < 0]
say(
    f"Graphs on which the first control loses nothing that is clear of the noise: {listed(unharmed)}."
)

# %% [markdown]
# ## How GNAN-T can turn into an MLP
#
# At $t = 10^{-6}$, a new filter's ripples can let hundreds of nodes through, each with nearly the same weight.
# The quickest way out is to raise the whole filter, which favours the node itself. Once the softmax
# saturates there, and the neighbours are under the threshold, no gradient leads back to them, and the layer
# is an MLP's. GNAN-K starts from $k$ nodes and has no such crowd to escape.
#
# Our layer's outputs and gradients match a dense implementation of the equations, and
# [the tables](gnan_tables) compare learning rates. A coarser threshold thins the crowd, so it should help
# where the crowd is the cause. Where it does not help, we have no explanation for a shortfall.

# %% tags=["hide-input"]
tried = threshold_choices(profile, "texas" if profile == "quick" else "cora,chameleon", given.runs)
pairs = [cell for cell in reversed(tried) if float(cell.method) in (1e-6, 1e-3)]
coarser = collect(pairs, device=device)
rows = {}
for (graph, threshold), records in coarser.by_cell.items():
    first = [record.details["layers"][0] for record in records]
    accuracies = [f"{100 * record.metrics['val_accuracy']:.1f}" for record in records]
    own = np.mean([layer["by_hop"] for layer in first], axis=(0, 1))[0]
    rows[f"{theme.title(graph)}, t = {threshold}"] = {
        "Validation accuracy, by run": ", ".join(accuracies),
        "Density (%)": f"{100 * np.mean([layer['density'] for layer in first]):.1f}",
        "On the node itself (%)": f"{100 * own:.0f}",
    }
means = 100 * coarser.frame.pivot_table("val_accuracy", "method", "dataset", sort=False)
gains = [
    f"**{gain:+.1f}** on {theme.title(g)}" for g, gain in (means.iloc[-1] - means.iloc[0]).items()
]
say(f"At t = {means.index[-1]}, mean validation accuracy changes by {listed(gains)}, in points.")
plain(pd.DataFrame(rows).T, "GNAN-T by threshold. Density and attention are the first layer's.")

# %% [markdown]
# Table 2 [chooses $t$ on validation](gnan_tables). The paper gives no other setting for GNAN-T, so settings that
# we did not try may well score higher.
#
# ## From heterophily to homophily
#
# On generated graphs with two classes, the share of edges within a class can be set at will. At 0.5 the
# edges carry no information, and at both ends they carry a great deal.

# %% tags=["hide-input"]
sweep = collect(experiments.homophily_sweep(profile, homophilies, given.runs), device=device)
curves = sweep.frame.assign(
    name=lambda f: f.method.map(theme.title), score=lambda f: 100 * f.test_accuracy
)
points = curves.dataset.unique()

figure = plt.figure(figsize=(theme.WIDTH, 5.5))
above, below = figure.subfigures(2, height_ratios=[2, 3])
ax = above.subplots()
style = {"hue": "name", "palette": theme.palette(curves.method), "marker": "o"}
sns.lineplot(curves, x="dataset", y="score", errorbar=theme.error_bar, ax=ax, **style)
ax.set(xlabel="homophily", ylabel="accuracy (%)", xlim=(-0.5, len(points) - 0.5))
theme.legend(above, ax)
grid = below.subplots(2, len(points), sharex=True, sharey="row", squeeze=False)
for (layer, column), ax in np.ndenumerate(grid):
    for record in sweep.records(points[column], "gnan-k"):
        spectra.filters(ax, record.details["layers"][layer]["coefficients"], [theme.BLUE + "66"])
    ax.set(xlabel="λ", ylabel=f"layer {layer + 1}: g(λ)")
    ax.label_outer()
show(
    figure,
    "Above, test accuracy with default settings and 95 % intervals over graphs. Beneath each point, every "
    "filter that GNAN-K learned there. An adaptive model would stay on top at every homophily.",
    "Three accuracy curves against homophily, above two rows of small plots of learned filters.",
)

# %% [markdown]
# ## Rerun it
#
# ```bash
# gnan run controls
# gnan run controls -p graphs cornell-2022
# ```

# %% tags=["hide-input"]
say(provenance([*results.records(), *halves.records(), *coarser.records(), *sweep.records()]))
