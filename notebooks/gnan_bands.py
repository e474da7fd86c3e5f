# %% [markdown]
# # Removing frequencies: Figures 4 and 5
#
# Does a trained GNAN need the high frequencies, $\lambda$ from 1 to 2, on graphs with low homophily?

# %% tags=["parameters"]
profile = "published"  # Or "quick" or "paper", with their own values for what you leave alone.
device = "auto"  # Or "cpu", "cuda" or "cuda:1".
graphs = ["cornell", "texas", "wisconsin"]  # Any of Table 2's.
methods = ["gnan-t", "gnan-k"]  # The first leads the page; the paper's numbers are GNAN-T's.
steps = [1.0, 0.5, 0.25]  # The bands' widths.
bands = []  # Bands of your own in place of the steps, such as [[0.9, 1.1]].
closed = "left"  # Bands are [a, b); "right" makes them (a, b].
runs = 10

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns

from gnan_lib.choices import check_choice, names
from gnan_lib.site import theme
from gnan_lib.site.claim_tables import chapter_claims
from gnan_lib.site.node_findings import choices_table
from gnan_lib.site.page import begin, listed, provenance, say, show
from gnan_lib.site.tables import plain
from gnan_lib.study.catalog import reported
from gnan_lib.study.experiments.gnan import band_ablation, even_bands, one_layer_choices
from gnan_lib.study.gnan_frames import band_changes
from gnan_lib.study.results import collect
from gnan_lib.study.statistics import over_seeds

given = begin("gnan_bands")
check_choice("value of closed", closed, ["left", "right"])
methods = names(methods)
removals = band_ablation(profile, given.graphs, methods, bands or even_bands(steps), given.runs)
results = collect(removals, device=device)
ablations = band_changes(results)
ablations["Graph"] = ablations.graph.map(theme.title)
ablations["Method"] = ablations.method.map(theme.title)
chosen, depths = ablations[ablations.closed == closed], {2: "two layers", 1: "one layer"}

lead = methods[0]
widest = ablations.query("method == @lead and layers == 2 and width == width.max()")
lines = [f"Points of micro-F1 that two-layer {theme.title(lead)} loses, with 95 % intervals:\n"]
for graph, rows in widest[widest.closed == closed].groupby("Graph", sort=False):
    parts = [
        f"{over_seeds(-removed.change, removed.split).interval:+z.1f} without {band}"
        for band, removed in rows.groupby("band", sort=False)
    ]
    lines.append(f"- **{graph}:** {'; '.join(parts)}.")
say("\n".join(lines))

# %% [markdown]
# ## Figure 4
#
# We take a trained model, set its first layer's response to zero on one band of eigenvalues, and test it
# again without retraining.


# %% tags=["hide-input"]
def depth_grid(rows, column, measure, **options):
    """A row of panels a depth, and a column for each value of ``column``. Each comes with its rows."""
    values = rows[column].unique()
    figure, grid = plt.subplots(
        2,
        len(values),
        figsize=(theme.WIDTH, 5),
        sharex="col",
        sharey=True,
        squeeze=False,
        **options,
    )
    panels = []
    for axes, layers in zip(grid, depths, strict=True):
        for ax, value in zip(axes, values, strict=True):
            ax.set(
                title=value if layers == 2 else "",
                xlabel="band removed (λ)",
                ylabel=f"{depths[layers]}\n{measure}",
            )
            ax.tick_params("x", rotation=90)
            panels.append((ax, rows[(rows.layers == layers) & (rows[column] == value)]))
    return figure, panels


# %% tags=["hide-input"]
count = chosen.graph.nunique()
style = {"hue": "Graph", "dodge": 0.13 * (count - 1), "markers": list("os^D" * count)}
style |= {"palette": sns.color_palette(theme.PALETTE[2:], count), "linewidth": 1.1, "markersize": 4}
for method in methods:
    rows = chosen[chosen.method == method].assign(step=lambda f: f.width.map("Step {:g}".format))
    widths = 2 + rows.groupby("step", sort=False).band.nunique()
    figure, panels = depth_grid(rows, "step", "micro-F1 (%)", width_ratios=list(widths))
    for ax, ablated in panels:
        order = ["none", *ablated.band.unique()]
        intact = ablated[ablated.band == order[1]].assign(band="none", accuracy=lambda f: f.intact)
        for part in (intact, ablated):
            sns.pointplot(
                part, x="band", y="accuracy", order=order, errorbar=theme.error_bar, ax=ax, **style
            )
        ax.axvline(0.5, color=theme.GREY, linewidth=0.6)
        ax.label_outer()
    theme.legend(figure, ax)
    show(
        figure,
        f"{theme.title(method)} without each band, with 95 % intervals over splits. The lower a point "
        "lies beneath “none”, the more the trained model leaned on that band.",
        "Accuracy against the band removed, a line a graph, and a panel for each band width and depth.",
    )

# %% [markdown]
# ## Figure 5
#
# The narrowest bands again, as changes from the intact model on the same split.

# %% tags=["hide-input"]
narrowest = chosen[chosen.width == chosen.width.min()]
figure, panels = depth_grid(narrowest, "Graph", "change in micro-F1\n(percentage points)")
style = {"hue": "Method", "palette": theme.palette(methods), "saturation": 1, "linewidth": 0}
style |= {"errorbar": theme.error_bar, "err_kws": {"linewidth": 0.7}}
for ax, ablated in panels:
    sns.barplot(ablated, x="band", y="change", ax=ax, **style)
    ax.axhline(0, color=theme.GREY, linewidth=0.8)
    ax.label_outer()
theme.legend(figure, ax)
show(
    figure,
    "The change in micro-F1 without each narrow band, in points, with 95 % intervals over splits.",
    "Bars of the change in accuracy for each narrow band, a panel for each graph and depth.",
)

# %% [markdown]
# ## Which side is λ = 1 on?
#
# Leaves that hang from the same hub give the Laplacian the eigenvalue 1, and these graphs have many.
# That value lies exactly on the line between "low" and "high", and the paper does not say which side it
# counts it on.

# %% tags=["hide-input"]
# The band from 0 to 1 gains exactly the eigenvalues at 1 by being closed on the right.
lower = ablations[ablations.band == "0–1"].pivot_table("spectrum", "Graph", "closed", sort=False)
if len(lower):
    shares = [f"{share:.0f} % on {graph}" for graph, share in (lower.right - lower.left).items()]
    say(f"The share of the spectrum at exactly 1 is {listed(shares)}.")

paper, table = reported("gnan-figure-4"), {}
for graph, rows in widest.groupby("graph", sort=False):
    for side, counts_as in {"left": "high", "right": "low"}.items():
        scores = rows[rows.closed == side].groupby("band", sort=False).accuracy.mean()
        label = f"{theme.title(graph)}, λ = 1 counts as {counts_as}"
        table[label] = {"none": rows.intact.mean(), **scores}
    theirs = {band.replace("-", "–"): v.mean for (g, band, _), v in paper.items() if g == graph}
    if lead == "gnan-t" and set(theirs) == {"none", *rows.band}:
        table[f"{theme.title(graph)}, the authors' data"] = theirs
plain(
    pd.DataFrame(table).T.map("{:.1f}".format),
    f"Mean micro-F1 (%) of two-layer {theme.title(lead)}, by the band removed.",
)

# %% [markdown]
# ## Why removing a band hurts
#
# A layer that attends almost only to [the node itself](gnan_tables) has a filter that is mostly a
# large constant, since a constant filter is a multiple of the identity. Cut a band out
# of it, and it is no longer constant: other nodes get attention that they never had in training. So an
# ablation can hurt by letting noise in, whether or not the band carried information.

# %% tags=["hide-input"]
keys = ["layers", "Method", "graph", "closed", "band"]
cells = ablations.groupby(keys, sort=False)[["self", "intact_self", "change"]].mean().reset_index()
cells["lost"] = cells.intact_self - cells["self"]
say(
    f"Intact, these models' first layers put at least {np.floor(cells.intact_self.min()):.0f} % "
    f"of their attention on the node itself. Over these {len(cells)} ablations, the rank correlation "
    "between the attention taken off the node itself and the accuracy lost is "
    f"**{cells.lost.corr(-cells.change, method='spearman'):.2f}**."
)
style = {"hue": "Method", "palette": theme.palette(methods), "s": 14, "alpha": 0.7, "linewidth": 0}
figure, axes = theme.panels(2, height=2.7, sharey=True)
for ax, (layers, depth) in zip(axes, depths.items(), strict=True):
    sns.scatterplot(cells[cells.layers == layers], x="lost", y="change", ax=ax, **style)
    ax.set_title(depth.capitalize())
theme.legend(figure, ax)
theme.label_axes(
    figure, "attention taken off the node itself (points)", "change in micro-F1 (points)"
)
show(
    figure,
    "Each dot is one graph, band and convention, averaged over splits. Dots that fall to the right are "
    "ablations that cost accuracy as they move attention off the node itself.",
    "Scatter plots of the change in accuracy against the attention lost by the node itself.",
)

# %% [markdown]
# This test therefore shows what a trained filter is sensitive to. Whether a band is *informative* is
# a question for [the controls](controls).
#
# ## What differs, and why
#
# - This is the method as printed. [What the authors ran](gnan_authors) sets it beside their weights, and beside
#   their model retrained.
# - We zero the trained polynomial in the eigenbasis. Zeroing the filter at its `order + 1` sample points
#   could miss a narrow band altogether.
# - We read the paper's upper and lower rows as two-layer and one-layer models. The one-layer model
#   averages its heads and keeps the two-layer model's settings, except for its weight decay. It is linear,
#   and a strong decay can leave it predicting little but the largest class, so we compared three.

# %% tags=["hide-input"]
choices_table(collect(one_layer_choices()))

# %% [markdown]
# ## The paper's claims
#
# The [scorecard](scorecard) quotes each claim and gives the rule.
# The second question retrains without the band, as [the controls](controls) do.

# %% tags=["hide-input"]
chapter_claims("gnan_bands")

# %% [markdown]
# ## Rerun it
#
# ```bash
# gnan run gnan_bands
# gnan run gnan_bands -p closed right                       # redraws from the records
# gnan run gnan_bands -p graphs texas -p bands "[[0.9, 1.1]]"  # trains once, then reuses the weights
# ```

# %% tags=["hide-input"]
say(provenance(results.records()))
