# %% [markdown]
# # What the authors ran
#
# The paper's thesis is attention to nodes near and far. Its authors published their trained weights.
# What model do those weights belong to, and does it give the paper's numbers?

# %% tags=["parameters"]
profile = "published"
device = "auto"
node = 269  # Of CiteSeer, for Figure 1. This is the paper's own.
radius = 3
heads = [1, 11, 2]  # Of the first layer, from 1. The authors' notebook draws 1 and 11.

# %% tags=["hide-input"]
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import seaborn as sns
from numpy.polynomial.chebyshev import chebval
from numpy.polynomial.polynomial import polyval

from gnan_lib.site import spectra, theme
from gnan_lib.site.ego import CLASS_COLOURS, Ego
from gnan_lib.site.page import begin, listed, provenance, say, show
from gnan_lib.site.tables import marked_up, plain, score, spread
from gnan_lib.study.catalog import reported, summarise
from gnan_lib.study.experiments.authors import (
    METHOD,
    TABLES,
    authors_figures,
    authors_scores,
    chameleon_trials,
    ladder,
    reach,
    retrained_figures,
)
from gnan_lib.study.experiments.gnan import (
    band_ablation,
    ego_network,
    even_bands,
    head_ablation,
    node_classification,
)
from gnan_lib.study.experiments.node_settings import CITATION, GNANS, PAPER_GRAPHS, WEBKB, overlap
from gnan_lib.study.gnan_frames import band_changes, head_changes, reported_head_changes
from gnan_lib.study.node_evidence import marks
from gnan_lib.study.results import collect
from gnan_lib.study.statistics import mean_interval, proportion_interval
from gnan_lib.study.superseded import is_superseded

begin()
scores = collect(authors_scores(profile), device=device)
probes = collect(authors_figures(profile, node, radius), device=device)
GRAPHS = (*CITATION, *WEBKB)
WAYS = {"their weights": theme.INK, "retrained": theme.SKY, "as printed": theme.colour("gnan-t")}
THEIRS, RETRAINED, PRINTED = WAYS

cells = pd.DataFrame(summarise(TABLES[0], scores))
equal = (cells["mean"].round(1) == cells.paper).groupby(cells.dataset, sort=False).all()
own_share = [
    100 * np.mean([np.array(r.details["layers"][0]["by_hop"])[:, 0] for r in scores.records(graph)])
    for graph in WEBKB
]
say(
    "**They belong to a model that attends within two hops.** Run that way, they give the paper's "
    f"GNAN-T cells to the printed digit, in both micro- and macro-F1, on "
    f"{listed(map(theme.title, equal.index[equal]))}. On the three WebKB graphs, where the paper's "
    f"gains lie, the first layer pays {min(own_share):.0f} to {max(own_share):.0f} % of its "
    "attention to the node itself."
)

# %% [markdown]
# ## One line, outside a loop
#
# The wavelets are $\Psi = \sum_k c_k T_k(S)$, where $S = 2L/\lambda_{\max} - I$ and the Chebyshev
# polynomials follow $T_k = 2S\,T_{k-1} - T_{k-2}$. Each term reaches one hop further than the last. In
# the authors' code of 15 October 2020, the product was computed once, before the loop. Here are the two
# recurrences, in our own words, on a path of twenty nodes.


# %%
def as_printed(S, order):
    T = [np.eye(len(S)), S]
    for _ in range(2, order + 1):
        product = 2 * S @ T[-1]
        T.append(product - T[-2])
    return T


def as_run(S, order):
    T = [np.eye(len(S)), S]
    product = 2 * S @ T[-1]  # Never updated.
    for _ in range(2, order + 1):
        T.append(product - T[-2])
    return T


# %% tags=["hide-input"]
path = np.eye(20, k=1) + np.eye(20, k=-1)
shifted = -path / np.sqrt(np.outer(path.sum(0), path.sum(0)))
furthest = {
    name: [np.flatnonzero(abs(term[0]) > 1e-12).max() for term in terms(shifted, 12)]
    for name, terms in {"As printed": as_printed, "As run": as_run}.items()
}
plain(pd.DataFrame(furthest).T.add_prefix("T"), "How many hops each term reaches along the path.")

# %% [markdown]
# The terms as run repeat $I$, $S$, $2S^2 - I$ and $2S^2 - S$, so whatever the order, $\Psi$ is a mix of
# $I$, $S$ and $S^2$. Nothing fails and the model trains well, which makes such a slip easy to miss. **The
# authors corrected it a week later**, in commit `cc7fd2a` of
# [their repository](https://github.com/seanli3/asgat). We could find it only because they published
# their code, its history and their weights.
#
# That code differs from the paper in smaller ways too, and [`TwoHopGNAN`](../book/manual/two-hop) follows
# it in each:
#
# | | As printed | As run |
# |---|---|---|
# | Scale | $\Psi$ | $\sqrt{N}\,\Psi$, with $e^\psi$ capped; removed by the same commit |
# | Edges | Undirected | As the files list them: WebKB's are directed, with loops |
# | Kept | $\psi > t$ | $\psi \ge 0$ within two hops, so a filter of zero attends evenly to them all |
# | Attention dropout | The inputs' rate | That rate times the attention's density, which leaves almost none |
#
# ## Tables 2 and 3

# %% tags=["hide-input"]
paper, columns = reported("gnan-authors"), {}
for cell in cells.astype(object).where(cells.notna(), None).itertuples():
    metric, column = cell.metric.title(), columns.setdefault(theme.title(cell.dataset), {})
    column[f"{metric}, their weights"] = score(cell.mean, cell.std, cell.n)
    column[f"{metric}, the paper"] = f"<i>{score(*paper[cell.dataset, METHOD, cell.metric])}</i>"
marked_up(
    pd.DataFrame(columns),
    "Test scores (%) of the authors' weights in the two-hop model, above the paper's GNAN-T row, with "
    "the standard deviation and, as a subscript, the number of files. WebKB has a file for each split. "
    "A citation graph has one, where the paper averages ten runs, and Chameleon has none.",
    cells,
)

# %% [markdown]
# **That the paper's GNAN-T row came from this code is our inference** from the match, here and in the
# figures below. The authors have not said so. It does not extend to GNAN-K, which first appears in their
# repository a month later, on the corrected loop, nor to Chameleon, which may date from then too. The
# scores themselves stand: it is their explanation, attention to distant nodes, that these weights cannot
# support.
#
# ## The response learned, and the response applied
#
# The network that the paper calls the filter still learns a curve $g(\lambda)$. But the loop folds its
# coefficients into three numbers, so the graph sees a parabola. The two agree where $g$ is a straight
# line or a parabola itself, and there the slip does nothing to the response.

# %% tags=["hide-input"]
LAMBDA_MAX, frequencies = 2.02, spectra.FREQUENCIES
apart = {}
figure, axes = theme.panels(len(GRAPHS), height=2.1, sharex=True)
for ax, graph in zip(axes, GRAPHS, strict=True):
    layer = scores.records(graph)[0].details["layers"][0]
    learned = chebval(2 * frequencies / LAMBDA_MAX - 1, np.transpose(layer["coefficients"]))
    applied = polyval(1 - frequencies, np.transpose(layer["mix"]))
    ax.plot(frequencies, learned.T, color=theme.GREY, linewidth=4, alpha=0.4, label="learned")
    ax.plot(frequencies, applied.T, color=theme.INK, linewidth=0.8, label="applied")
    ax.update_datalim([(0, 0)])
    apart[theme.title(graph)] = 100 * abs(learned - applied).max() / learned.max()
    ax.set(title=theme.title(graph), xticks=[0, 1, 2])
theme.legend(figure, axes[0])
theme.label_axes(figure, "frequency λ", "response, before √N")
show(
    figure,
    "A pair of curves for each head of the first layer (first split). A head at zero has died. As a "
    "share of the highest response, the two curves are at most "
    f"{listed(f'{gap:.0f} % apart on {graph}' for graph, gap in apart.items())}.",
    "Six panels of grey learned curves and black applied parabolas against frequency.",
)

# %% [markdown]
# ## Attention by hop
#
# A filter's overall height goes to the diagonal of $\Psi$. Times $\sqrt{N}$ and exponentiated, a modest
# height is enough to give a node nearly all of its own attention. A *dead* head, whose filter is zero,
# does the opposite and averages everything within reach.

# %% tags=["hide-input"]
HOPS = ["the node itself", "one hop", "two hops"]
mass = pd.DataFrame(
    {"graph": theme.title(graph), "layer": number, "dead": not np.any(mix)}
    | dict(zip(HOPS, 100 * np.array(shares), strict=True))
    for graph in GRAPHS
    for record in scores.records(graph)
    for number, layer in enumerate(record.details["layers"], 1)
    for mix, shares in zip(layer["mix"], layer["by_hop"], strict=True)
)
groups = {
    "Layer 1, live heads": mass[(mass.layer == 1) & ~mass.dead],
    "Layer 1, dead heads": mass[(mass.layer == 1) & mass.dead],
    "Layer 2": mass[mass.layer == 2],
}
figure, axes = theme.panels(3, height=2.3, sharey=True)
for ax, (name, rows) in zip(axes, groups.items(), strict=True):
    means = rows.groupby("graph")[HOPS].mean().reindex(mass.graph.unique()[::-1])
    means.plot.barh(stacked=True, color=[theme.BLUE, theme.ORANGE, theme.GREEN], width=0.7, ax=ax)
    ax.set(title=name, xlim=(0, 100))
theme.legend(figure, axes[0])
theme.label_axes(figure, "attention (%)")
first = mass[mass.layer == 1].groupby("graph", sort=False).dead.mean()
show(
    figure,
    "Mean attention over nodes, heads and splits. Nothing lies beyond two hops. The share of dead heads "
    "in the first layer is "
    f"{listed(f'{100 * share:.0f} % on {graph}' for graph, share in first.items())}.",
    "Stacked bars of attention at zero, one and two hops, a bar a graph and a panel a kind of head.",
)

# %% [markdown]
# ## The same weights, with the differences undone
#
# Each column keeps the change before it. The weights were trained for the model as run, so a loss shows
# what they rely on. It does not show what a corrected model would score once retrained.

# %% tags=["hide-input"]
steps = {
    "test_accuracy": "As run",
    "corrected_loop": "Loop corrected",
    "unscaled": "and without √N",
    "undirected": "and undirected",
}
undone = 100 * probes.frame.query("method == 'recurrence'").set_index("dataset")[list(steps)]
loop_effect = (undone.corrected_loop - undone.test_accuracy).groupby("dataset").mean()
scale_effect = (undone.unscaled - undone.corrected_loop).groupby("dataset").mean()
say(
    f"Correcting the loop alone moves no mean by more than {loop_effect.abs().max():.1f} points. "
    "Removing $\\sqrt{N}$ too, which lets other nodes into the softmax, changes them by "
    f"{scale_effect.max():+.1f} to {scale_effect.min():+.1f}."
)
marked_up(
    undone.groupby("dataset").agg(spread).rename(index=theme.title, columns=steps),
    "Micro-F1 (%) of the authors' WebKB weights, with the standard deviation over splits.",
)

# %% [markdown]
# ## The model retrained
#
# Weights show what one training gave. Here the same model is trained from scratch, at the authors' widths
# and under the paper's protocol. We add one thing: a filter whose heads all start dead can never learn,
# and is drawn again. Chameleon has no published settings, so validation chooses between GNAN-K's and
# a narrower model with less weight decay.

# %% tags=["hide-input"]
retrained = collect(node_classification(profile, methods=[METHOD, "gnan-t"]), device=device)
accuracy = 100 * retrained.frame.groupby(["method", "dataset"], sort=False).test_accuracy.apply(
    np.array
)
table_2, columns, gaps = reported("gnan-2"), {}, {}
for (method, graph), values in accuracy.items():
    column = columns.setdefault(theme.title(graph), {})
    column["Two hops, retrained" if method == METHOD else "GNAN-T as printed"] = spread(values)
    theirs = table_2.get((graph, "gnan-t", "micro-f1"))
    column["The paper"] = f"<i>{score(*theirs)}</i>" if theirs else "–"
    if method == METHOD and theirs:
        gaps[theme.title(graph)] = values.mean() - theirs.mean
unrun = [theme.title(cell.dataset) for cell in retrained.cells if not cell.runs]
say(
    f"Retrained, it is within 2 points of the paper on {listed(g for g in gaps if abs(gaps[g]) <= 2)}. "
    f"Further off: {listed(f'{g} ({gap:+.1f})' for g, gap in gaps.items() if abs(gap) > 2)}."
    + (f" It has not yet been retrained on {listed(unrun)}." if unrun else "")
)
marked_up(
    pd.DataFrame(columns).fillna("not run"),
    "Micro-F1 (%) of the two-hop model trained from scratch, beside the paper's GNAN-T row and our "
    "GNAN-T as printed.",
)

# %% [markdown]
# The redrawing was chosen on WebKB's validation nodes, after a trial on Texas in which the runs that began
# with a dead last layer had scored lower.
#
# ### On WebKB
#
# The authors' loop has our stopping rule, optimiser and splits. We found three differences in their code.
# **That any of them explains a gap is our inference**, and we have not tested it:
#
# - They estimate $\lambda_{\max}$ for each graph, where we take 2.02.
# - Each cell is one pass over the splits from one seed, as ours is. One test node is 2.0 to 2.7 points of a
#   split's score, so two such passes can differ by chance.
# - Their tuning script maximises what the training loop returns, and that is the mean *test* accuracy. The
#   repository does not show whether the published settings came from that script.
#
# A better-trained model should lead on the validation nodes too. A lead on the test nodes alone points to
# chance or to selection.

# %% tags=["hide-input"]
leads = {}
for graph in WEBKB:
    theirs, ours = (
        each.frame[(each.frame.dataset == graph) & (each.frame.method == METHOD)].set_index("split")
        for each in (scores, retrained)
    )
    leads[theme.title(graph)] = {
        part: f"{mean_interval(100 * (theirs[column] - ours[column]).dropna()):+.1f}"
        for part, column in {"Validation": "val_accuracy", "Test": "test_accuracy"}.items()
    }
plain(
    pd.DataFrame(leads),
    "The lead of the authors' weights over the model retrained, in points, paired by split, with 95 % "
    "intervals on these splits.",
)

# %% [markdown]
# ### On Chameleon
#
# The paper's score here may not stem from this model. By 15 November 2020 the authors' code had the corrected
# loop and undirected graphs, and was trying thresholds at zero, at the mean of $\Psi$ and at each row's mean.
# The last trial below stands in for those, with a fixed $t$ of about that mean. That code also has no ELU
# between the layers, and some of its versions take the softmax down the columns; we have not rebuilt it.
# Reversing the edges did not help in a trial on the first split.

# %% tags=["hide-input"]
trials = collect(chameleon_trials(profile), device=device)
validated = (100 * trials.frame.val_accuracy).groupby(trials.frame.method, sort=False)
say(
    f"The best of these trials validates at {validated.mean().max():.1f} %, where the paper's test score "
    f"is {table_2['chameleon', 'gnan-t', 'micro-f1'].mean:.1f}."
)
marked_up(
    validated.agg(spread).rename_axis(None).to_frame("Validation accuracy"),
    "Trials on Chameleon's first splits, in percent. All but the last change the first row.",
)

# %% [markdown]
# Each figure below is made three ways: from the authors' weights, from that model retrained, and from
# GNAN-T as printed, whose own chapters go further.

# %% tags=["hide-input"]
again = collect(retrained_figures(profile, node, radius), device=device)
printed_ego = collect(ego_network(profile, "citeseer", node, radius, "gnan-t"), device=device)
printed_bands = collect(band_ablation(profile, methods="gnan-t"), device=device)
printed_heads = collect(head_ablation(profile, methods="gnan-t"), device=device)

# %% [markdown]
# ## Figure 1: one node's attention
#
# The paper shows a low-pass head that attends to a node's neighbours, and a high-pass head that skips
# them for the second hop. It colours any node that gets some attention. Here a node's area also shows
# how much.

# %% tags=["hide-input"]
ego = Ego.of(probes.records("citeseer", "ego")[0])
if not all(1 <= head < len(ego.attention) for head in heads):
    raise ValueError(f"Heads count from 1 to {len(ego.attention) - 1}, so {heads} will not do.")
network, places = ego.graph()
shades = np.array(CLASS_COLOURS)[ego.labels]
egos = {
    THEIRS: ego,
    RETRAINED: Ego.of(again.records("citeseer", "ego")[0]),
    PRINTED: Ego.of(printed_ego.records()[0]),
}
figure, axes = theme.panels(len(egos) * len(heads), len(heads), height=2.4)
for row, (way, each) in zip(np.reshape(axes, (len(egos), -1)), egos.items(), strict=True):
    by_self = 1 + np.argsort(-each.by_hop[:-1, 0], kind="stable")
    spaced = by_self[np.linspace(0, len(by_self) - 1, len(heads)).round().astype(int)]
    for ax, head in zip(row, heads if way == THEIRS else spaced, strict=True):
        weights = each.attention[head - 1]
        fill = np.where(weights > 0, shades, "white")
        look = {"node_size": 9 + 330 * weights, "node_color": fill, "edgecolors": shades}
        nx.draw(network, places, ax, edge_color="#D0D7DE", width=0.7, **look)
        nx.draw_networkx_labels(network, places, {node: "$v$"}, ax=ax)
        shares = spectra.slashed(100 * each.by_hop[head - 1, :3])
        ax.set_title(f"{way.capitalize()}\nHead {head}: {shares} %")
show(
    figure,
    f"The nodes within {radius} hops of CiteSeer's node {node}, coloured by class. A filled node is "
    "attended. Titles give the attention on v itself / at one hop / at two. In the lower rows, the heads "
    "run from the one that pays most to v itself to the one that pays least.",
    "A network drawing for each model and head, with attended nodes filled and sized by their weight.",
)
hops = np.array(probes.records("citeseer", "ego")[0].details["hops"])
skipping = np.flatnonzero(~ego.attention[:-1, hops == 1].any(1) & (ego.by_hop[:-1, 2] > 0))
say(
    "The authors' heads that skip every neighbour and attend to the second hop, with the attention that they pay "
    f"there: {listed(f'{head + 1} ({100 * ego.by_hop[head, 2]:.2f} %)' for head in skipping)}."
)
plain(
    pd.DataFrame(100 * ego.by_hop[:-1, :3].T, HOPS, range(1, len(ego.by_hop))).map("{:.0f}".format),
    f"The attention (%) of node {node} under every head of the authors' first layer.",
)

# %% [markdown]
# ## Figure 2: nodes unlike their neighbours
#
# The authors' data for CiteSeer has nine labels for eight series. We match them from the end, where the
# last series can be checked against the weights. That leaves five series for six graph networks, so
# those go unnamed. Their first bin evidently holds $\beta_v = 0$ and isolated nodes, and so does ours.

# %% tags=["hide-input"]
theirs = probes.records("citeseer", "plotted")[0].details
*networks, vote, mlp, model = 100 * np.array(theirs["series"])[:, :5]
figure, axes = theme.panels(2, columns=2, height=3.1, sharey=True)
axes[0].plot(np.transpose(networks), color=theme.GREY, linewidth=0.8, label="their other GNNs")
axes[0].plot(vote, ":", color=theme.PURPLE, label="their majority vote")
axes[0].plot(mlp, color=theme.colour("mlp"), label="their MLP")
axes[0].plot(model, color=theme.INK, label="their GNAN")
for ax, graph in zip(axes, ("citeseer", "pubmed"), strict=True):
    beta = pd.Series(probes.records(graph, "statistics")[0].details["test_homophily"]).fillna(0)
    binned = pd.cut(beta, np.arange(6) / 10, labels=False, include_lowest=True)
    models = scores.records(graph), *(retrained.records(graph, m) for m in (METHOD, "gnan-t"))
    for shift, way, records in zip((0, 0.14, 0.28), WAYS, models, strict=True):
        if records:
            bins = pd.Series(np.mean([marks(r) for r in records], axis=0)).groupby(binned)
            ends = [proportion_interval(nodes.mean(), len(nodes))[:3] for _, nodes in bins]
            mean, low, high = 100 * np.transpose(ends)
            places = bins.size().index
            dots = {"fmt": "o", "color": WAYS[way], "linewidth": 0.8, "markersize": 3.5}
            ax.errorbar(places + shift, mean, [mean - low, high - mean], label=way, **dots)
        if (graph, way) == ("citeseer", THEIRS):
            gap = abs(mean - model).max()
    ax.set_xticks(places, [f"≤ {(i + 1) / 10}\nn = {n}" for i, n in bins.size().items()])
    ax.set(title=theme.title(graph), xlim=(-0.3, 4.6), ylim=(-3, 103))
theme.legend(figure, axes[0], columns=4)
theme.label_axes(figure, "$β_v$, and test nodes in the bin", "accuracy (%)")
show(
    figure,
    "Points are what each model scores, with 95 % Wilson intervals; lines are the authors' data, which "
    "their repository has for CiteSeer only.",
    "Accuracy against five bins of node homophily, on CiteSeer and on PubMed.",
)
say(
    f"The weights give the authors' series to within {gap:.2f} points. Their plotting script leaves "
    f"out the MLP, and the paper compares graph networks only. The MLP is ahead of GNAN in "
    f"{(mlp > model).sum()} of the five bins and behind it in {(mlp < model).sum()}."
)

# %% [markdown]
# ## Figures 4 and 5: removing a band
#
# The authors zero the first layer's filter at those of its sample points that lie in a band. Under the
# loop as run, that shifts the three numbers of the mix, and does not take those frequencies out of
# $\Psi$. Figure 5 repeats Figure 4's narrowest bands.

# %% tags=["hide-input"]
BANDS = ["none", *(f"{low:g}–{high:g}" for low, high in even_bands())]
SOURCES = ["λmax = 2.02", "the graph's own λmax"]
removed = pd.DataFrame(
    {"graph": graph, "layers": layers, "source": source, "band": band, "accuracy": 100 * value}
    for graph in WEBKB
    for layers in (2, 1)
    for record in probes.records(graph, f"bands {layers}")
    for source, values in zip(SOURCES, record.details["accuracy"], strict=True)
    for band, value in zip(BANDS, [record.metrics["test_accuracy"], *values], strict=True)
)
plotted = {
    (graph, layers): 100 * np.array(probes.records(graph, "plotted")[0].details[str(layers)])
    for graph in WEBKB
    for layers in (2, 1)
}

# %% tags=["hide-input"]
style = {"hue": "source", "linestyle": "none", "dodge": 0.4, "markersize": 3}
style |= {"err_kws": {"linewidth": 0.8}}
figure, axes = theme.panels(len(plotted), columns=2, height=2.0, sharex=True, sharey=True)
for ax, ((graph, layers), values) in zip(axes, plotted.items(), strict=True):
    ax.bar(range(len(BANDS)), values, color=theme.GREY, alpha=0.35, label="the authors' data")
    runs = removed[(removed.graph == graph) & (removed.layers == layers)]
    interval = partial(theme.error_bar, test_to_train=overlap(graph))
    sns.pointplot(runs, x="band", y="accuracy", order=BANDS, errorbar=interval, ax=ax, **style)
    ax.vlines([0.5, 2.5, 6.5], 45, 100, color=theme.GREY, linewidth=0.6)
    ax.set(title=f"{theme.title(graph)}, {'two layers' if layers == 2 else 'one layer'}")
    ax.set(ylim=(45, 100))
    ax.tick_params("x", labelrotation=90)
theme.legend(figure, axes[0])
theme.label_axes(figure, "band removed", "micro-F1 (%)")
show(
    figure,
    "Bars are the values that the paper plots, for bands of width 1, 0.5 and 0.25. Points are what the "
    "weights score, with 95 % intervals over splits, under two values of λmax.",
    "Bars and points of accuracy against the band removed, a panel for each graph and depth.",
)

# %% [markdown]
# Among the narrower bands, the dip follows the middle sample point, $\lambda_{\max}/2$. At 2.02 that
# point lies just above 1, and on a graph with a smaller spectrum it lies below. The authors' $\lambda_{\max}$
# was a numerical estimate that the weights do not store, which is our best guess at the gaps that remain.

# %% tags=["hide-input"]
means = removed.groupby(["graph", "source", "layers", "band"], sort=False).accuracy.mean()
gaps = {}
for (graph, source), ours in means.groupby(["graph", "source"], sort=False):
    gap = abs(ours.to_numpy() - np.concatenate([plotted[graph, 2], plotted[graph, 1]]))
    text = f"{(gap < 0.05).sum()} of {len(gap)} equal; at most {gap.max():.1f} apart"
    gaps.setdefault(source, {})[theme.title(graph)] = text
plain(pd.DataFrame(gaps), "The points above against the bars. Distances are in points of micro-F1.")

# %% [markdown]
# Next, the same bands as changes from the intact model, which is how Figure 5 draws them. The retrained model
# loses a band as the authors' does. [GNAN-T as printed](gnan_bands) loses the frequencies themselves.

# %% tags=["hide-input"]
lost = pd.DataFrame(
    {"graph": graph, "layers": layers, "way": way, "band": band}
    | {"change": 100 * (value - record.metrics["test_accuracy"])}
    for way, results in {THEIRS: probes, RETRAINED: again}.items()
    for graph, layers in plotted
    for record in results.records(graph, f"bands {layers}")
    for band, value in zip(BANDS[1:], record.details["accuracy"][0], strict=True)
)
lost = pd.concat([lost, band_changes(printed_bands).query("closed == 'left'").assign(way=PRINTED)])
style |= {"hue": "way", "palette": WAYS, "dodge": 0.5, "markersize": 2}
figure, axes = theme.panels(len(plotted), columns=2, height=2.0, sharex=True, sharey=True)
for ax, ((graph, layers), (whole, *values)) in zip(axes, plotted.items(), strict=True):
    bars = {"color": theme.GREY, "alpha": 0.35, "label": "the authors' data"}
    ax.bar(range(len(values)), values - whole, **bars)
    runs = lost[(lost.graph == graph) & (lost.layers == layers)]
    interval = partial(theme.error_bar, test_to_train=overlap(graph))
    sns.pointplot(runs, x="band", y="change", order=BANDS[1:], errorbar=interval, ax=ax, **style)
    ax.set(title=f"{theme.title(graph)}, {'two layers' if layers == 2 else 'one layer'}")
    ax.tick_params("x", labelrotation=90)
theme.legend(figure, axes[0])
theme.label_axes(figure, "band removed", "change in micro-F1 (points)")
show(
    figure,
    "The change without each band, with 95 % intervals over splits. Both two-hop models take λmax = 2.02.",
    "Bars and three series of points of the change in accuracy, a panel for each graph and depth.",
)
halves = lost.query("layers == 2 and band == '1–2'").groupby(["way", "graph"], sort=False).change
say(
    "Without the band from 1 to 2, the two-layer models of this figure change by:\n\n"
    + "\n".join(
        f"- **{way.capitalize()}:** "
        + listed(f"{change:+z.1f} on {theme.title(graph)}" for (_, graph), change in own.items())
        for way, own in halves.mean().groupby("way", sort=False)
    )
)

# %% [markdown]
# ## Table 4: removing heads
#
# The paper removes a head by zeroing its “attention weights” in one place and its “attention scores” in
# another. We try both. With $\psi$ set to zero *before* the softmax, the head does not fall silent: it
# attends evenly to everything within two hops, and removing a dead head changes nothing at all.

# %% tags=["hide-input"]
KINDS = {"keep-one": "Keeping one head", "drop-one": "Dropping one head"}
changes, matches = {kind: {} for kind in KINDS}, []
for kind, rows in changes.items():
    for graph in CITATION:
        (record,) = probes.records(graph, "heads")
        ours, printed = head_changes([record], kind)[0], reported_head_changes(graph, kind)
        silenced = np.array(record.details["silenced"][kind.replace("-", "_")])
        rows[f"{theme.title(graph)}, the paper"] = printed
        rows[f"{theme.title(graph)}, ψ = 0"] = ours
        rows[f"{theme.title(graph)}, silenced"] = 100 * (silenced - record.metrics["test_accuracy"])
        if ours_again := again.records(graph, "heads"):
            rows[f"{theme.title(graph)}, retrained, ψ = 0"] = head_changes(ours_again, kind)[0]
        matches += list(np.isclose(ours, printed, atol=0.01))
say(f"With ψ = 0, the weights give {sum(matches)} of the table's {len(matches)} cells exactly.")


def head_table(kind):
    frame = pd.DataFrame({name: dict(enumerate(row, 1)) for name, row in changes[kind].items()}).T
    return plain(
        frame.map("{:z.1f}".format, na_action="ignore"),
        f"{KINDS[kind]}: the change in test accuracy, in points, by head. “Silenced” zeroes the weights "
        "after the softmax instead. Retrained rows are the first run, whose heads are in no such order.",
    )


head_table("keep-one")

# %% tags=["hide-input"]
head_table("drop-one")

# %% tags=["hide-input"]
averages = {}
for graph in CITATION:
    models = (
        *(each.records(graph, "heads") for each in (probes, again)),
        printed_heads.records(graph),
    )
    for way, records in zip(WAYS, models, strict=True):
        averages[f"{theme.title(graph)}, {way}"] = {
            title: spread(head_changes(records, kind).mean(1)) if records else "not run"
            for kind, title in KINDS.items()
        }
marked_up(
    pd.DataFrame(averages).T,
    "The change in test accuracy, in points, averaged over heads. All have the authors' widths. "
    "The two-hop models' heads get ψ = 0, and GNAN-T's are silenced.",
)

# %% [markdown]
# ## The ladder
#
# Which difference buys the accuracy? Each rung undoes one more of them and retrains, on the same splits
# and seeds. The last corrects the loop, and is Table 2's GNAN-T at the same $t = 10^{-6}$: it also has that model's
# widths, rates and smaller filter, so its step is not the loop's alone.

# %% tags=["hide-input"]
RUNGS = {
    "none": "As run",
    "scale": "Without √N",
    "direction": "Undirected",
    "threshold": "ψ above t, not 0",
    "dropout": "Attention dropout",
    "loop": "Loop corrected",
}
rungs = collect(ladder(profile), device=device)
runs = rungs.frame.assign(rung=lambda f: f.method.map(RUNGS), score=lambda f: 100 * f.test_accuracy)
figure, axes = theme.panels(runs.dataset.nunique(), columns=4, height=2.2, sharey=True)
drops = []
for ax, (graph, own) in zip(axes, runs.groupby("dataset", sort=False), strict=True):
    sns.stripplot(own, x="score", y="rung", color=theme.GREY, size=3, jitter=False, ax=ax)
    sns.pointplot(own, x="score", y="rung", errorbar=None, color=theme.INK, linewidth=1, ax=ax)
    ax.set_title(theme.title(graph))
    wide = own.pivot(index="seed", columns="rung", values="score")[list(RUNGS.values())]
    changes_by_rung = wide.diff(axis=1)
    worst = changes_by_rung.mean().idxmin()
    drop = mean_interval(changes_by_rung[worst], overlap(graph))
    drops.append(f"- **{theme.title(graph)}:** “{worst}”, {drop:+.1f} over {drop.n} runs")
theme.label_axes(figure, "micro-F1 (%); each panel has its own scale")
show(
    figure,
    "Read down a panel: each rung keeps the changes above it. A grey dot is a run, and the line joins the means.",
    "A line of accuracy down six rungs, a panel for each graph.",
)
say(
    "The largest fall on each graph, in points, with its paired 95 % interval:\n\n"
    + "\n".join(drops)
)

# %% [markdown]
# ## Does attention beyond two hops help?
#
# A polynomial of order 2 reaches two hops. So we train Table 2's GNAN-K and GNAN-T, with the correct loop,
# once more at that order, with the same settings, splits and seeds. Order 2 also limits the filter to a
# parabola, so a gain from the higher order could come from its shape as well as from its reach.

# %% tags=["hide-input"]
orders = collect(reach(profile), device=device)
rows, gains = {}, {}
for (graph, label), far in orders.by_cell.items():
    method, arm = label.split()
    if arm == "far" and far:
        near = orders.records(graph, f"{method} near")
        whole, held = (100 * np.array([marks(r).mean() for r in runs]) for runs in (far, near))
        name = f"{theme.title(method)} on {theme.title(graph)}"
        gains[name] = mean_interval(whole - held)
        beyond = [
            np.sum(layer["by_hop"], 0)[3:].sum() / len(layer["by_hop"])
            for r in far
            for layer in r.details["layers"]
        ]
        rows[name + " †" * is_superseded(far[0].spec)] = {
            "Order 2": spread(held),
            "Table 2's order": spread(whole),
            "Gain": f"{gains[name]:+z.1f}",
            "Attention beyond two hops (%)": f"{100 * np.mean(beyond):.1f}",
        }
helps, hurts = (
    [
        f"{name} ({gain.mean:+.1f})"
        for name, gain in gains.items()
        if gain.excludes_zero and sign * gain.mean > 0
    ]
    for sign in (1, -1)
)
say(
    f"**The higher order helps in {len(helps)} of these {len(gains)} comparisons**"
    + (f": {listed(helps)}." if helps else ".")
    + (f" It hurts {listed(hurts)}." if hurts else "")
    + (" The other intervals hold zero." if len(helps + hurts) < len(gains) else "")
)
marked_up(
    pd.DataFrame(rows).T,
    "Micro-F1 (%) with and without reach beyond two hops. Gains are paired, with 95 % intervals on these "
    "splits, not corrected for their number. Attention is averaged over both layers of Table 2's model."
    + " † Table 2's runs broke ties at rank k by node number, and those of order 2 share them."
    * any("†" in name for name in rows),
)

# %% [markdown]
# ## What has not been run

# %% tags=["hide-input"]
lacking = {
    "The two-hop model in Table 2 and Figure 2": (retrained, METHOD, PAPER_GRAPHS),
    "Table 4, retrained": (again, "heads", CITATION),
    "Table 4, as printed": (printed_heads, "gnan-t", CITATION),
    "The ladder": (rungs, "none", PAPER_GRAPHS),
    **{f"{theme.title(m)} at order 2": (orders, f"{m} near", PAPER_GRAPHS) for m in GNANS},
}
lines = [
    f"- **{name}:** {listed(graphs)}"
    for name, (results, label, wanted) in lacking.items()
    if (graphs := [theme.title(graph) for graph in wanted if not results.records(graph, label)])
]
say(
    "The `paper` profile has ten runs of every cell, and adds these:\n\n" + "\n".join(lines)
    if lines
    else "Every cell of this page has been run."
)

# %% [markdown]
# ## Rerun it
#
# ```bash
# gnan run gnan_authors -p heads "[2, 8]"  # redraws from the records
# gnan run gnan_authors -p node 54         # downloads one file of weights, and trains two models once
# gnan run gnan_authors -p profile paper
# ```
#
# The authors' repository states no licence, so their files are downloaded from commit `7277a7a` and
# checked, and never passed on. All of them together take 140 MB.

# %% tags=["hide-input"]
used = (
    scores,
    probes,
    retrained,
    trials,
    again,
    printed_ego,
    printed_bands,
    printed_heads,
    rungs,
    orders,
)
say(provenance([record for results in used for record in results.records()]))
