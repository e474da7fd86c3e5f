# %% [markdown]
# # Nodes unlike their neighbours: Figure 2
#
# Even a citation graph has nodes whose neighbours mostly carry other labels. Is GNAN better on those?

# %% tags=["parameters"]
profile = "published"  # Or "quick" or "paper", with their own values for what you leave alone.
device = "auto"  # Or "cpu", "cuda" or "cuda:1".
graphs = ["citeseer", "pubmed"]  # Any of Table 2's.
# fmt: off
methods = ["gcn", "chebyshev", "arma", "gat", "sgc", "graphsage", "appnp", "fastgcn", "asgcn",
           "geom-gcn", "mlp", "gnan-2hop", "gnan-t", "gnan-k"]
# fmt: on
bins = 5
limit = 0.5  # The highest β_v shown, up to 1.

# %% tags=["hide-input"]
import numpy as np
import pandas as pd
import seaborn as sns

from gnan_lib.site import theme
from gnan_lib.site.claim_tables import chapter_claims
from gnan_lib.site.page import begin, provenance, say, show
from gnan_lib.site.tables import plain
from gnan_lib.study.experiments.gnan import homophily_bins
from gnan_lib.study.experiments.node_settings import VARIANTS
from gnan_lib.study.node_evidence import marks
from gnan_lib.study.results import collect
from gnan_lib.study.statistics import mean_interval, proportion_interval

given = begin("gnan_homophily")
if not isinstance(bins, int) or bins < 1 or not 0 < limit <= 1:
    raise ValueError("bins must be a whole number from 1, and limit must lie in (0, 1].")
results = collect(homophily_bins(profile, given.graphs, given.methods), device=device)


# %% tags=["hide-input"]
def node_scores(graph):
    """A row a test node, indexed by its β_v, and a column a method: its right runs, in percent."""
    (statistics,) = results.records(graph, "statistics")
    columns = {
        method: 100 * np.mean([marks(record) for record in records], axis=0)
        for (dataset, method), records in results.by_cell.items()
        if dataset == graph and method != "statistics" and records
    }
    return pd.DataFrame(columns, np.array(statistics.details["test_homophily"], dtype=float))


low = {}
lines = [f"Over all test nodes with $\\beta_v \\le {limit}$:\n"]
for graph in results.frame.dataset.unique():
    scores = node_scores(graph)
    low[theme.title(graph)] = scores = scores[scores.index <= limit]
    means, ranks = scores.mean(), scores.mean().rank(ascending=False, method="min")
    parts = [
        f"{theme.title(method)} gets {means[method]:.1f} % (rank {ranks[method]:.0f} of {len(ranks)})"
        for method in VARIANTS
        if method in means
    ]
    parts.append(f"the best is {theme.title(means.idxmax())}, with {means.max():.1f} %")
    lines.append(f"- On **{theme.title(graph)}**, {'; '.join(parts)}.")
say("\n".join(lines))

# %% tags=["hide-input"]
edges = np.linspace(0, limit, bins + 1).round(4)


def bin_of(homophily):
    """Bins are closed on the right, and β_v = 0 joins the first. Records keep four decimals."""
    return pd.cut(homophily, edges, labels=False, include_lowest=True)


def wilson(scores):
    return 100 * np.array(proportion_interval(scores.mean() / 100, len(scores))[1:3])


shown = [method for method in ("gcn", "gat", "mlp", *VARIANTS) if method in means]
style = {"hue": "method", "palette": theme.palette(shown), "dodge": 0.09 * (len(shown) - 1)}
style |= {"linewidth": 1.4, "markersize": 3.5, "err_kws": {"linewidth": 1, "alpha": 0.55}}
figure, axes = theme.panels(len(low), columns=2 if bins <= 6 else 1, height=3.1, sharey=True)
for ax, (graph, scores) in zip(axes, low.items(), strict=True):
    binned = scores.set_axis(bin_of(scores.index))
    for _, curve in binned.drop(columns=shown).groupby(level=0).mean().items():
        ax.plot(curve, color=theme.GREY, linewidth=0.7, alpha=0.6, label="other baselines")
    tidy = (
        binned[shown]
        .rename(columns=theme.title)
        .reset_index(names="bin")
        .melt("bin", var_name="method")
    )
    sns.pointplot(tidy, x="bin", y="value", order=range(bins), errorbar=wilson, ax=ax, **style)
    sizes = np.bincount(binned.index, minlength=bins)
    ticks = zip(edges[:-1], edges[1:], sizes, strict=True)
    ax.set_xticks(range(bins), [f"{a:.2g}–{b:.2g}\nn = {size}" for a, b, size in ticks])
    ax.set(title=graph, ylim=(0, 102))
theme.legend(figure, axes[0], columns=6)
theme.label_axes(figure, "range of $β_v$, and test nodes in it", "accuracy (%)")
show(
    figure,
    "Accuracy by local homophily, with 95 % Wilson intervals over the nodes of a bin. Each node is in "
    "one bin, which holds its upper edge. A bin of few nodes cannot tell methods apart, and a bin of "
    "one has no interval.",
    "Lines of accuracy against bins of node homophily, a line a method and a panel a graph.",
)

# %% [markdown]
# ## How sure can one be?
#
# A node's score is the share of runs that classified it correctly. More seeds would not narrow these
# intervals, because every seed is tested on the same few nodes; only more nodes would. Pooling the
# bins and comparing methods node by node gives the sharpest reading.

# %% tags=["hide-input"]
columns = {}
for graph, scores in low.items():
    columns[f"{graph} ({len(scores)} nodes)"] = scores.mean().map("{:.1f}".format)
    if "gnan-k" in scores:
        columns[f"GNAN-K's lead, {graph}"] = {
            rival: f"{mean_interval(scores['gnan-k'] - scores[rival]):+.1f}"
            for rival in scores.columns.drop("gnan-k")
        }
plain(
    pd.DataFrame(columns, index=means.index).rename(theme.title),
    f"Accuracy (%) on all test nodes with β_v ≤ {limit:g}. Leads are in points, paired by node, with "
    "95 % intervals over nodes.",
)

# %% [markdown]
# ## What differs, and why
#
# - The paper's bins are open on the left, which leaves $\beta_v = 0$ with no bin. We put it in the
#   first, where it supplies nearly all the nodes. An isolated node has no $\beta_v$ and is left out.
# - The paper's figure has no numbers to set beside ours. Its claim is that GNAN beats the other graph
#   networks on these nodes. The MLP is the natural control, since misleading neighbours cannot hurt it.
#
# ## The paper's claims
#
# The [scorecard](scorecard) quotes each claim and gives the rule.
# The first question keeps these very nodes and varies the seed, so its intervals are not
# those over nodes above.

# %% tags=["hide-input"]
chapter_claims("gnan_homophily")

# %% [markdown]
# ## Rerun it
#
# ```bash
# gnan run gnan_homophily
# gnan run gnan_homophily -p graphs cora -p bins 10 -p limit 1.0
# ```
#
# This page reads the predictions of [Table 2](gnan_tables)'s runs, so none of that trains anything.

# %% tags=["hide-input"]
say(provenance(results.records()))
