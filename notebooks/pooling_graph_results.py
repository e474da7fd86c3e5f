# %% [markdown]
# # Graph classification: Table 2
#
# Does adding received attention to the pooling score classify graphs better than gPool or SAGPool?

# %% tags=["parameters"]
profile = "published"  # Or "quick" or "paper", with their own values for what you leave alone.
device = "auto"  # Or "cpu", "cuda" or "cuda:1".
datasets = ["dd", "proteins", "nci1", "nci109"]  # Or "frankenstein" or "mutag".
# fmt: off
methods = ["gpool", "sagpool", "self-attention", "iterative-self-attention",
           "offset", "uniform", "random", "no-edges"]  # These four only on PROTEINS and NCI1.
# fmt: on
splits = "varies"  # The paper has 20.
repeats = "varies"  # Runs a split. The paper has 3.
epochs = 200
patience = "varies"  # As in the paper, there is none unless you give one, such as 50.
ratio = 0.8  # The share of nodes that a block keeps.
lr = 0.0005

# %% tags=["hide-input"]
import numpy as np
import pandas as pd
import seaborn as sns

from gnan_lib.datasets.table import GRAPH_SETS
from gnan_lib.site import theme
from gnan_lib.site.claim_tables import chapter_claims
from gnan_lib.site.page import begin, listed, provenance, say, show
from gnan_lib.site.tables import beside_paper, plain
from gnan_lib.site.theme import colour, title
from gnan_lib.study.catalog import reported, summarise
from gnan_lib.study.experiments import graph as experiments
from gnan_lib.study.pooling_gains import split_gains
from gnan_lib.study.results import collect
from gnan_lib.study.statistics import mean_interval

given = begin("pooling_graph_results")
protocol = given.splits, given.repeats, given.epochs, given.patience
cells = experiments.classification(profile, given.datasets, given.methods, *protocol, ratio, lr)
results = collect(cells, device=device)
runs = pd.DataFrame(
    {"dataset": run.spec.dataset, "method": run.spec.method, **run.spec.settings, **run.details}
    for run in results.records()
)


# %% tags=["hide-input"]
def graph_gains(pairs):
    """A row a pair and data set. ``widened`` allows for the set's size, and ``paper`` may be NaN."""
    paper = {key[:2]: cell.mean for key, cell in reported(experiments.TABLE.name).items()}
    rows = []
    for method, rival in pairs:
        for dataset, gains in split_gains(results, method, rival).items():
            theirs = paper.get((dataset, method), np.nan) - paper.get((dataset, rival), np.nan)
            widened = mean_interval(gains, GRAPH_SETS[dataset].test_to_train)
            rows.append((method, rival, dataset, widened, mean_interval(gains), theirs))
    return pd.DataFrame(rows, columns=["method", "rival", "dataset", "widened", "student", "paper"])


# %% tags=["hide-input"]
def verdict(method, rival):
    """One pair's gains, where they are beyond doubt, and the paper's."""
    found = graph_gains([(method, rival)]).set_index("dataset").rename(title)
    if found.empty:
        return f"These runs do not compare {title(method)} with {title(rival)}."
    ours = pd.DataFrame(list(found.widened), found.index).assign(paper=found.paper)
    sizes = listed(f"{gain:+.1f} on {name}" for name, gain in ours["mean"].items())
    text = f"**{title(method)} against {title(rival)}**, in points: {sizes}."
    stated = ours.dropna(subset="paper")
    if len(stated) > 1:
        text += f" That averages {stated['mean'].mean():+.1f}."
    if len(stated):
        text += f" On these sets the paper's table has {stated.paper.mean():+.1f}."
    judged = ours.query("n > 1")
    if judged.empty:
        return f"{text} One split gives no interval."
    sides = {
        "lies above zero": judged.query("low > 0").index,
        "lies below zero": judged.query("high < 0").index,
        "includes zero": judged.query("low <= 0 <= high").index,
    }
    clauses = (f"{side} on {listed(names)}" for side, names in sides.items() if len(names))
    text += f" The interval {'; it '.join(clauses)}."
    if judged.paper.notna().any():
        outside = judged.query("paper < low or paper > high").index
        where = f"outside it on {listed(outside)}" if len(outside) else "inside it on every set"
        text += f" The paper's difference falls {where}."
    return text


# %% tags=["hide-input"]
paper_pairs = [
    ("self-attention", "gpool"),
    ("self-attention", "sagpool"),
    ("iterative-self-attention", "self-attention"),
]
say("\n".join(f"- {verdict(*pair)}" for pair in paper_pairs))

# %% [markdown]
# ## Ours beside the paper's
#
# Every method is the same three-block network with another score. On a given split they all start from
# the same attention layers and head, and see the same batches. A run is tested once, at the first epoch
# with its best validation accuracy. Nothing was tuned: the settings are those of the PyG example that
# the paper names.

# %% tags=["hide-input"]
beside_paper(
    experiments.TABLE,
    results,
    "Test accuracy over random 80/10/10 splits. Rows with no number from the paper are our controls.",
    fill_with="gnan run pooling_graph_results -p datasets NAME (frankenstein, for instance).",
)

# %% tags=["hide-input"]
means = pd.DataFrame(summarise(experiments.TABLE, results)).set_index(["method", "dataset"])
gaps = (means["mean"] - means.paper.astype(float)).dropna()
if len(gaps):
    widest = gaps.abs().idxmax()
    say(
        f"Our mean is within two points of the paper's in {(gaps.abs() <= 2).sum()} of {len(gaps)} "
        f"cells. The widest gap is {gaps[widest]:+.1f}, for {' on '.join(map(title, widest))}."
    )

test_graphs = runs.split_sizes.str[2].groupby(runs.dataset, sort=False).first()
worth = listed(f"{100 / size:.2f} on {title(name)}" for name, size in test_graphs.items())
capped = runs.validation_correct.str.len() == runs.epochs
say(
    f"In points, one test graph is worth {worth}. The median run validated best at epoch "
    f"{runs.best_epoch.median():.0f}, and {capped.sum()} of {len(runs)} runs used every epoch "
    "that they were allowed."
)

# %% [markdown]
# The two kinds of ± do not compare. Ours is the spread of single runs, which includes the
# luck of the split. The paper does not say what its own is; its size would fit the spread of three
# averages over twenty splits each.
#
# ## Paired differences
#
# Subtracting two methods split by split removes the luck that they share. The splits are still not
# independent, since any two train on mostly the same graphs, so Student's interval is too narrow. The
# text and tables use the wider interval of Nadeau and Bengio (2003). An interval that includes zero
# means that these runs cannot order the two methods, not that the methods are equal. No interval is
# adjusted for the number of comparisons.


# %% tags=["hide-input"]
def pair_title(method, rival):
    return " − ".join(f"({name})" if "+" in name else name for name in map(title, (method, rival)))


def forest(gains):
    """A panel for each pair of methods, and a row for each data set."""
    pairs = gains.groupby(["method", "rival"], sort=False)
    figure, axes = theme.panels(len(pairs), 1, 0.5 + 0.22 * pairs.size().max(), sharex=True)
    for ax, ((method, rival), rows) in zip(axes, pairs, strict=True):
        names, shade = rows.dataset.map(title), colour(method)
        student, widened = pd.DataFrame(list(rows.student)), pd.DataFrame(list(rows.widened))
        ax.hlines(names, student.low, student.high, shade, lw=4, label="Student's 95 % interval")
        ax.hlines(names, widened.low, widened.high, shade, label="Widened for overlapping splits")
        ax.plot(widened["mean"], names, "o", color=shade, mfc="white", ms=6)
        if rows.paper.notna().any():
            ax.plot(rows.paper, names, "x", color=theme.VERMILION, ms=6, mew=1.6, label="The paper")
        ax.axvline(0, color=theme.INK, linewidth=0.8)
        ax.set(title=pair_title(method, rival), ylim=(len(rows) - 0.4, -0.6))
    axes[-1].set_xlabel("Difference in test accuracy (points)")
    theme.legend(figure, axes[0])
    return figure


# %% tags=["hide-input"]
gains = graph_gains(paper_pairs)
if len(gains):
    show(
        forest(gains),
        "Right of the line, the first method is ahead. Circles are our mean differences.",
        "Mean differences in accuracy with their intervals, for each pair of methods and each data set.",
    )

# %% tags=["hide-input"]
columns = {}
for row in gains.itertuples():
    column = columns.setdefault(f"{title(row.dataset)} (n = {row.widened.n})", {})
    column[pair_title(row.method, row.rival)] = f"{row.widened:+.1f}".replace("-", "−")
plain(pd.DataFrame(columns), "Differences in points, with widened 95 % intervals over n splits.")

# %% [markdown]
# ## Is it the attention?
#
# The paper credits its gain to the relations that attention has learned. Four controls, which it does
# not have, each take one ingredient away.
#
# | Control | What changes | If it does as well as Self-Attention Pooling |
# |---|---|---|
# | Z + 1 | Received attention becomes its mean, 1 | A shifted gate is enough |
# | Uniform attention | The score spreads each node's attention evenly; the convolution still learns its own | Degrees are enough |
# | Random nodes | Nodes are dropped at random, in testing too, and nothing is gated | No score is needed |
# | No edges | The network is shown the nodes alone | The data set does not test the use of structure |
#
# The last control is a floor, not the best that can be done without edges: maximum and mean readouts
# barely show how many nodes a graph has, and a model that counts them may do better.

# %% tags=["hide-input"]
control_pairs = [("offset", "gpool"), *(("self-attention", name) for name in experiments.CONTROLS)]
say("\n".join(f"- {verdict(*pair)}" for pair in control_pairs))
controls = graph_gains(control_pairs)
if len(controls):
    show(
        forest(controls),
        "The offset's own gain over gPool, and what Self-Attention Pooling gains over each control.",
        "Mean differences in accuracy with their intervals, for each control and each data set.",
    )

# %% [markdown]
# Two measurements on the trained networks help to read this. The first is the gate. A block whose
# gates lie near 1 passes its features on almost unchanged; near 0, it mutes them; below 0, it flips them.


# %% tags=["hide-input"]
def by_block(values):
    """Signs are counted apart, since runs of opposite sign would cancel in a mean."""
    values = np.array(list(values))
    text = " / ".join(f"{mean:.2f}" for mean in np.abs(values).mean(axis=0))
    return f"{text} ({(values < 0).mean():.0%} < 0)" if (values < 0).any() else text


def block_table(detail, caption):
    table = runs.pivot_table(detail, "method", "dataset", by_block, sort=False)
    return plain(
        table.rename(index=title, columns=title).rename_axis(index=None, columns=None), caption
    )


block_table(
    "mean_gate",
    "The size of the kept nodes' mean gate in blocks 1 / 2 / 3, on validation graphs, averaged over "
    "runs. In brackets, the share of all trained blocks whose mean gate is negative.",
)

# %% [markdown]
# The second is how far attention has moved from uniform: the share of a node's attention that would
# have to change hands to make it even. At 0, Self-Attention Pooling and the uniform control give the
# same scores.

# %% tags=["hide-input"]
block_table(
    "attention_from_uniform",
    "Total variation between learned and uniform attention in blocks 1 / 2 / 3, averaged over "
    "validation nodes and runs. A node without neighbours counts as 0.",
)

# %% [markdown]
# ## What differs from the paper
#
# - **The number of runs.** The paper trains three times on each of twenty splits, which it does not publish.
#   That is the `paper` profile; the table's subscripts say how many runs this page has.
# - **SAGPool** scores with a plain one-output GCN, as its authors do. PyG's `SAGPooling` adds a weight
#   whose sign can reverse the ranking, and the paper does not say which it used.
# - **The paper's average gains** are over five sets, FRANKENSTEIN among them. Wherever this page averages
#   the paper's numbers, it takes only the sets that we ran.

# %% tags=["hide-input"]
correct = runs.validation_correct.apply(lambda counts: pd.Series(dict(enumerate(counts, 1))))
best = 100 * correct.cummax(axis=1).ffill(axis=1).div(runs.split_sizes.str[1], axis=0)
curves = runs[["dataset", "method"]].join(best).melt(["dataset", "method"], var_name="epoch")

figure, axes = theme.panels(curves.dataset.nunique(), columns=2, height=2)
for ax, (name, panel) in zip(axes, curves.groupby("dataset", sort=False), strict=True):
    for method, curve in panel.groupby("method", sort=False):
        style = {"label": title(method), "errorbar": "se", "err_kws": {"linewidth": 0}}
        if method in experiments.CONTROLS:
            style = {"label": "Controls", "errorbar": None, "linewidth": 0.6}
        sns.lineplot(
            curve, x="epoch", y="value", color=colour(method), legend=False, ax=ax, **style
        )
    ax.set(title=title(name), xlabel="Epoch", ylabel="Best validation (%)")
theme.legend(figure, max(axes, key=lambda ax: len(ax.lines)))
show(
    figure,
    "The best validation accuracy so far: the mean over runs, with one standard error. "
    "Being a maximum, it overstates test accuracy.",
    "Rising curves of validation accuracy against epoch, a panel for each data set.",
)

# %% [markdown]
# ## The paper's claims
#
# The [scorecard](scorecard) quotes each claim and gives the rule.
# The first question takes Student's intervals and the second the widened ones, each averaged
# over the sets.

# %% tags=["hide-input"]
chapter_claims("pooling_graph_results")

# %% [markdown]
# ## Rerun it
#
# ```bash
# gnan run pooling_graph_results
# gnan run pooling_graph_results -p ratio 0.5 -p datasets proteins
# gnan run pooling_graph_results -p profile paper    # the full protocol
# gnan sweep graph-pooling --afresh --store again    # these runs again
# gnan run pooling_graph_results --store again       # those beside the published ones
# ```

# %% tags=["hide-input"]
say(provenance(results.records()))
