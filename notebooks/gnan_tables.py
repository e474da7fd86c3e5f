# %% [markdown]
# # Node classification: Tables 2 and 3
#
# Does GNAN reach the paper's accuracy, and does it beat eleven baselines?

# %% tags=["parameters"]
profile = "published"  # Or "quick" or "paper", with their own values for what you leave alone.
device = "auto"  # Or "cpu", "cuda" or "cuda:1".
# fmt: off
graphs = ["cora", "citeseer", "pubmed", "cornell", "texas", "wisconsin", "chameleon",
          "cornell-2022"]
methods = ["gcn", "chebyshev", "arma", "gat", "sgc", "graphsage", "appnp", "fastgcn", "asgcn",
           "geom-gcn", "mlp", "gnan-2hop", "gnan-t", "gnan-k"]
# fmt: on
runs = 10  # But on PubMed, 3 of GNAN-T and none yet of the two-hop model.
# These vary by graph and method; the table of settings below has GNAN's values. A number here goes
# to every chosen method that has such a setting.
lr = "varies"  # The learning rate, such as 0.01.
hidden = "varies"  # Units a layer, or a head, such as 32.
heads = "varies"  # Of GNAN and GAT, such as 4.
order = "varies"  # Of GNAN's filters, and so the furthest hop attended, such as 16.
k = "varies"  # Nodes that GNAN-K attends to, such as 10.
dropout = "varies"  # From 0 to 1.
max_epochs = "varies"  # Such as 500.
threshold = "varies"  # Such as 1e-3 in GNAN-T. The two-hop model has 0.

# %% tags=["hide-input"]
import pandas as pd
import seaborn as sns

from gnan_lib.methods import THRESHOLD
from gnan_lib.site import changes, theme
from gnan_lib.site import node_findings as findings
from gnan_lib.site.claim_tables import chapter_claims
from gnan_lib.site.page import begin, listed, provenance, say, show
from gnan_lib.site.tables import beside_paper, plain
from gnan_lib.study.experiments import gnan as experiments
from gnan_lib.study.experiments.node_settings import GNANS, VARIANTS
from gnan_lib.study.results import collect

given = begin("gnan_tables")
tunable = "lr", "hidden", "heads", "order", "k", "dropout", "max_epochs", "threshold"
settings = {name: getattr(given, name) for name in tunable}
cells = experiments.node_classification(profile, given.graphs, given.methods, given.runs, settings)
changes.compare_with(experiments.node_classification("published", given.graphs, given.methods))
results = collect(cells, device=device)
micro, macro = experiments.TABLES
means, gaps = findings.means(results), findings.paper_gaps(results)
gnans = [method for method in GNANS if method in means.index]
variants = [method for method in VARIANTS if method in means.index]

# %% tags=["hide-input"]
means = means.round(3)  # Equal counts of right answers tie, whatever the records' rounding.
best, leaders = means.loc[[*variants, *means.index.drop(variants)]].idxmax(), ""
if 0 < len(variants) < len(means):
    lost = [f"{theme.title(m)} on {theme.title(g)}" for g, m in best.items() if m not in variants]
    leaders = (
        f"A GNAN has or shares the best mean on **{len(best) - len(lost)} of {len(best)}** graphs."
    )
    leaders += f" A baseline leads elsewhere: {listed(lost)}." if lost else ""
say(f"{findings.agreement(results)} {leaders}")

# %% tags=["hide-input"]
scores = results.frame.assign(name=lambda f: f.method.map(theme.title))
scores["score"] = 100 * scores.test_accuracy
style = {"palette": theme.palette(means.index), "linewidth": 1.4, "markersize": 3.5}
figure, axes = theme.panels(means.shape[1], 4, height=0.75 + 0.16 * len(means), sharey=True)
for ax, graph in zip(axes, means, strict=True):
    ours, paper = scores[scores.dataset == graph], gaps[gaps.graph == graph]
    sns.pointplot(ours, x="score", y="name", hue="name", errorbar=theme.error_bar, ax=ax, **style)
    places = means.index.get_indexer(paper.method)
    ax.plot(paper.paper, places, "|", color=theme.INK, markersize=8, label="the paper")
    ax.set_title(theme.title(graph))
    ax.yaxis.grid(True)
axes[0].plot([], "o-", color=theme.GREY, label="ours, with 95 % interval")
theme.legend(figure, axes[0])
theme.label_axes(figure, "micro-F1 (%); each panel has its own scale")
show(
    figure,
    "A dot on its tick is a reproduced cell. The intervals are over seeds on the citation graphs and "
    "over splits on the others. Corrected Cornell is not in the paper.",
    "For each graph, a dot plot of every method's micro-F1 with the paper's value marked.",
)

# %% [markdown]
# ## Table 2: micro-F1
#
# With one label a node, micro-F1 is accuracy.

# %% tags=["hide-input"]
beside_paper(micro, results, "Table 2. Micro-F1 on the test nodes.")

# %% tags=["hide-input"]
ranks = means.rank(ascending=False, method="min").map("{:.0f}".format).replace("nan", "not run")
standings = ranks.loc[variants].T.rename(columns=lambda method: f"{theme.title(method)}'s rank")
if variants and len(baselines := means.drop(variants)):
    standings["Best baseline"] = baselines.idxmax().map(theme.title)
plain(
    standings.rename(theme.title).rename_axis(index=None, columns=None),
    "Ranks by mean micro-F1. The table of claims below gives the margins, with their intervals.",
)

# %% [markdown]
# GNAN-T is the method as printed, and [the controls](controls) show how its threshold can turn it into
# an MLP. Two-hop GNAN is [the model that the authors' weights belong to](gnan_authors), trained from
# scratch. Both are set against the paper's GNAN-T row.
#
# ## Table 3: macro-F1
#
# Macro-F1 weighs every class alike. Some WebKB classes have only a handful of nodes, which makes it
# very noisy there. The paper's GNAN-K cells for Cora and CiteSeer repeat its Table 2.

# %% tags=["hide-input"]
beside_paper(
    macro, results, "Table 3. Macro-F1 over the classes present or predicted among the test nodes."
)

# %% [markdown]
# ## What the trained models attend to

# %% tags=["hide-input"]
if gnans:
    shares = findings.attention_shares(results).rename(theme.title, level="graph")
    least = shares["self"].groupby(["method", "graph"], sort=False).min()
    parts = [
        f"{theme.title(method)} on {listed(own.index[own > 75]) if own.max() > 75 else 'no graph'}"
        for method in least.index.unique("method")
        for own in [least[method]]
    ]
    say(
        "Both layers put over three quarters of their attention on **the node itself**, which "
        f"makes the network nearly an MLP, for {', and for '.join(parts)}."
    )

# %% tags=["hide-input"]
if gnans:
    shares.columns = ["itself", "1 hop", "2 hops", "3 hops", "4 or more", "all nodes alike"]
    shades = [theme.INK, *theme.PALETTE[2:], theme.GREY]
    views = [(method, layer) for layer in (1, 2) for method in gnans]
    height = 0.65 + 0.2 * means.shape[1]
    figure, axes = theme.panels(len(views), len(gnans), height, sharex=True, sharey=True)
    for ax, (method, layer) in zip(axes, views, strict=True):
        bars = shares.xs((method, layer), level=["method", "layer"])[::-1]
        bars.plot.barh(stacked=True, width=0.8, color=shades, linewidth=0, grid=False, ax=ax)
        ax.set(title=f"{theme.title(method)}, layer {layer}", xlim=(0, 100))
    theme.legend(figure, axes[0], columns=6)
    theme.label_axes(figure, "attention (%)")
    show(
        figure,
        "Attention by distance, averaged over nodes, heads and runs. Where a bar is "
        "nearly all dark, that layer has learned to ignore the graph and acts as an MLP's would.",
        "Stacked bars of attention mass by hop distance, a bar for each graph.",
    )

# %% [markdown]
# ## The protocol
#
# Every method trains in one loop: row-normalised features, Adam, and a stop after 100 epochs with no
# gain in validation loss or accuracy. The reported epoch is the last at which both were at their best.
# The citation graphs have one split and ten seeds; the others have ten splits.
#
# Only PubMed's published runs are reduced, and the `paper` profile's are not. They stop at 300 epochs in place
# of 2,000; GNAN-T is three runs of 2 heads × 16 units at $t = 10^{-6}$; and the two-hop model has not been run.
#
# The paper gives no settings for GNAN. Ours come from its authors' later repository, except for
# PubMed's, which are a guess. GNAN-T is held to 4 heads × 32 units on CiteSeer and Chameleon.

# %% tags=["hide-input"]
rows = {}
for (graph, method), records in results.by_cell.items():
    if method in variants and records:
        used = records[0].spec.settings
        capped = sum(record.details["epochs"] == used["max_epochs"] for record in records)
        rows[f"{theme.title(graph)}, {theme.title(method)}"] = {
            "Heads × units": f"{used['heads']} × {used['hidden']}",
            "Order": used["order"],
            "k or t": f"{used.get('k', used.get('threshold', 0)):g}",
            "Dropout": f"{used['dropout']:g}",
            "Rate": f"{used['lr']:g}",
            "Decay": f"{used['weight_decay']:g}",
            "Epoch limit": used["max_epochs"],
            "Reached it": f"{capped} of {len(records)}",
        }
plain(pd.DataFrame(rows).T, "GNAN's settings, as its records give them.") if rows else None

# %% [markdown]
# These were chosen on validation accuracy alone:
#
# - GNAN-T's threshold, as the next section shows.
# - GNAN's learning rate on the WebKB graphs, where the listed rates are high and fragile, and GNAN-T's on
#   three more.
# - Geom-GCN's embedding, and on the web graphs its neighbourhood.
# - SGC's weight decay, since the listed one can leave it underfitted.
# - On WebKB, whether five baselines take the settings of the GNAN authors' own script.
# - On Chameleon, and for ARMA on Texas, a short list for each method that was over 3 points short. The
#   lists came from trials on validation nodes, and Chameleon's are compared on its first three splits. ARMA on
#   Texas and GAT on Chameleon each got one more option after we had seen that their test scores were still short.
#
# `row_norm 2` scales a node's features to length 1 in place of sum 1. **`keep score` departs from the paper's
# protocol**: it reports the epoch of best validation accuracy, whatever the loss. We offer it to GCN and
# Chebyshev on Chameleon, whose accuracy goes on rising long after their loss has turned. Its validation
# score is a maximum over epochs, and so a little too high.
#
# The choice is made once a graph. On the web graphs one split's validation nodes are another's test nodes, so
# it flatters those cells slightly.

# %% tags=["hide-input"]
findings.choices_table(collect(experiments.choices()))

# %% [markdown]
# ## GNAN-T's threshold
#
# The paper reports its best results below $t = 10^{-5}$. Table 2 takes whichever $t$ validates best at the listed
# learning rate, or the largest of equals, and then chooses the rate. The comparison has ten splits on WebKB
# and three runs elsewhere. It is in float32, where the smallest thresholds can select rounding error.

# %% tags=["hide-input"]
sweep = collect(experiments.threshold_choices(profile, given.graphs), device=device)
columns = {}
for graph, tried in sweep.frame.groupby("dataset", sort=False) if sweep.records() else ():
    by_t = 100 * tried.groupby("method", sort=False)[["val_accuracy", "test_accuracy"]].mean()
    t = by_t.val_accuracy.round(4).idxmax()
    columns[theme.title(graph)] = {
        **{f"Validation, t = {each}": f"{value:.1f}" for each, value in by_t.val_accuracy.items()},
        "The best t": t,
        "Test, at the best t": f"{by_t.test_accuracy[t]:.1f}",
        f"Test, at t = {THRESHOLD:g}": f"{by_t.test_accuracy[f'{THRESHOLD:g}']:.1f}",
    }
if unrun := dict.fromkeys(theme.title(cell.dataset) for cell in sweep.cells if not cell.runs):
    say(f"This has not been run on {listed(unrun)}; the `paper` profile does so.")
plain(pd.DataFrame(columns), "GNAN-T's mean accuracy (%) in those runs.") if columns else None

# %% [markdown]
# ## Where the baselines differ from the paper's

# %% tags=["hide-input"]
others = gaps[~gaps.method.isin(VARIANTS)]
far = others[others.gap.abs() > findings.FAR]
lines = [
    f"- **{theme.title(method)}:** "
    + ", ".join(f"{theme.title(cell.graph)} {cell.gap:+.1f}" for cell in misses.itertuples())
    for method, misses in far.groupby("method", sort=False)
]
say(
    f"Of {len(others)} baseline cells, {len(others) - len(far)} are within {findings.FAR:.0f} points of the "
    f"paper's, and {(far.gap < 0).sum()} are further below."
    + (" Those that differ, as ours minus the paper's:\n\n" + "\n".join(lines) if lines else "")
)

# %% [markdown]
# What we tried on the cells that were more than 3 points short, always on validation nodes:
#
# | Cells | Tried |
# |---|---|
# | FastGCN on Cornell, Texas and Wisconsin | Edges as listed and reversed; raw features; $I + D^{-1/2} A D^{-1/2}$ as the propagation. On the last two graphs, also 64 units with less decay, and training on the training nodes' subgraph alone. None came near the paper, so the cells keep the listed settings |
# | ASGCN on the same three | Edge direction, raw features, and that propagation at ten times the rate, with the same outcome |
# | ARMA on Texas | The authors' script; 64 units; feature rows of length 1; edges as listed |
# | GCN, ARMA, GAT and MLP on Chameleon | 2,000 epochs, less weight decay and feature scaling; for GAT also rate and dropout; for GCN those, width and the epoch reported. Reversed edges helped GCN too, but the paper's graph is undirected |
# | Chebyshev on Chameleon | Two, three and five terms; direction, width, decay, dropout, scaling and the epoch reported |
# | Geom-GCN on Chameleon | Each neighbourhood alone, the three embeddings, decay and feature scaling |
#
# The authors' repository has no FastGCN or ASGCN, so we cannot tell how those rows were made. Both are GCNs
# with sampled layers, yet on WebKB the paper has them well above its GCN. For Chameleon, the authors' scripts
# give settings only for GCN and the MLP. The paper prints those two cells, GAT's and Geom-GCN's with no
# spread and no macro-F1, from which we infer that it quotes them from other work.
#
# The other baselines have the settings that their authors or PyG's benchmark chose for citation graphs, and
# the web graphs get Cora's. A weight decay and a width that suit Cora can leave a model underfitted elsewhere,
# so a low cell is weak evidence against a method, and GNAN's lead over it is weak evidence for GNAN.
# [Errata and choices](../book/errata) lists what we assumed for each.
#
# ## The paper's claims
#
# The [scorecard](scorecard) quotes each claim and gives the rule.
# Margins and ranks are paired by split and seed. The last claims concern
# [the authors' weights](gnan_authors) and [Figure 3](gnan_sparsity).

# %% tags=["hide-input"]
chapter_claims("gnan_tables")

# %% [markdown]
# ## Rerun it
#
# ```bash
# gnan run gnan_tables
# gnan run gnan_tables -p graphs texas -p methods gnan-k,mlp -p k 5
# gnan run gnan_tables -p profile paper
# gnan sweep gnan-tables --afresh --store again  # every run again
# gnan run gnan_tables --store again             # those beside the published ones
# ```

# %% tags=["hide-input"]
say(provenance(results.records()))
