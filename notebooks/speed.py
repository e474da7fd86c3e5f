# %% [markdown]
# # Speed
#
# Global attention scores every pair of nodes. Must its runtime exceed local attention's?

# %% tags=["parameters"]
profile = "published"  # Or "quick" or "paper", with their own values for what you leave alone.
device = "auto"  # Or "cpu", "cuda" or "cuda:1".
# These choose the runs that measure the accuracy of candidates.
graphs = ["cora", "chameleon", "pubmed"]  # Any of Table 2's.
sizes = [16, 32, 64, 128, 256]
runs = 3

# %% tags=["hide-input"]
import numpy as np
import pandas as pd
from IPython.display import display

from gnan_lib.site import headlines, theme
from gnan_lib.site.page import begin, listed, provenance, say, show
from gnan_lib.site.tables import plain
from gnan_lib.study.experiments.gnan import candidate_sizes
from gnan_lib.study.results import collect
from gnan_lib.study.statistics import paired_difference
from gnan_lib.study.timings import Benchmark

given = begin("speed")
fair, node, scale = (Benchmark.load(name) for name in ("fair", "node", "scale"))
say(headlines.node_speed(fair))

# %% tags=["hide-input"]
NAMES = {"ours": "This library", "dense": "Dense PyTorch", "gat": "PyG's GAT"}
NAMES |= {"sparse-gat": "GAT on non-zeros", "sparse": "Sparse PyTorch", "gcn": "Tuned GCN"}


def case(row):
    """What a row of a node benchmark times."""
    details = {"exact": [], "other shapes": [], "candidates": ["64 candidates"]}
    return ", ".join(
        [theme.title(row.method), theme.title(row.graph), *details.get(row.work, [row.work])]
    )


times = fair.rows.assign(case=fair.rows.apply(case, axis=1), ms=1000 * fair.rows.seconds)
figure, (ax,) = theme.panels(1, height=1.0 + 0.3 * times.case.nunique())
ax.set_xscale("log")
styles = {"ours": ("o", theme.BLUE), "sparse-gat": ("D", theme.colour("gat"))}
for name, own in times.groupby("implementation", sort=False):
    marker, shade = styles[name]
    ax.plot(own.ms, own.case, marker, color=shade, markersize=6, label=NAMES[name])
ax.set(xlabel="epoch (ms, logarithmic)", ylim=(times.case.nunique() - 0.5, -0.5))
theme.legend(figure, ax)
show(
    figure,
    f"One epoch on {fair.machine}. Further left is faster.",
    "A dot plot of epoch time on a logarithmic axis, for GNAN-K and for a GAT that skips zeros.",
)

# %% [markdown]
# ## The method
#
# An epoch is a training step and a validation pass, with the settings of [Table 2](gnan_tables); graphs
# that are not in the paper get `fit`'s defaults. All rivals run in one process on an idle machine, and take
# turns.
#
# - **Ours** is the mean over a real training run from its start, with all set-up included, because the cost
#   of selection depends on the filter. Only compiling the kernels is left out. A "whole run" goes on to its
#   stopping epoch.
# - **Dense PyTorch** is the same model with the whole basis cached, an $N \times N$ matrix a head and dense
#   features. Its set-up is not counted.
# - **PyG's GAT** is the 8 × 8 network of PyG's example, with dense features as there. Much of our lead over
#   both comes from skipping the features' zeros.
# - **GAT on non-zeros** is that network with its first dropout and product done on the non-zeros alone, and
#   so the fair rival. Against it, GNAN-K has the heads × units that the table names.
# - The dense rival breaks ties by position, which spares it the work of sharing places.
#
# GNAN-K's work grows with heads × k a node, and GAT's with heads × degree. On a graph as sparse as Cora,
# GNAN-K therefore sums about three times as many pairs, and has to find them first.
#
# [The manual](../book/manual/gnan-layer) explains how the exact route works.


# %% tags=["hide-input"]
def duration(seconds):
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def node_table(benchmark):
    rows = {}
    for row in benchmark.rows.itertuples():
        cells, time = rows.setdefault(case(row), {}), duration(row.seconds)
        if row.implementation == "ours":
            cells |= {
                "Epochs": f"{row.epochs:.0f}",
                "Ours": time,
                "Ours, median": duration(row.steady),
            }
        else:
            cells[NAMES[row.implementation]] = f"{time} ({row.ratio:.1f}×)"
    caption = f"One epoch on {benchmark.machine}. In brackets, a rival's time over our mean."
    return plain(pd.DataFrame(rows).T, caption)


display(node_table(fair), node_table(node))

# %% tags=["hide-input"]
top_k, threshold = scale.rows.query("graph == 'pubmed'").itertuples()
say(
    f"On PubMed ({scale.machine}), scoring every pair and making the shortlists takes "
    f"{duration(top_k.first_pass)}, and GNAN-K trains in {top_k.peak_gigabytes:.1f} GB. GNAN-T "
    f"at t = 1e-6, where no list is long enough, takes {duration(threshold.steady)} an epoch in {threshold.peak_gigabytes:.1f} GB."
)

# %% [markdown]
# ## The two-hop model
#
# [The authors' model](gnan_authors), at their widths. Its rival is the same model in plain PyTorch, with the
# same list of pairs, and `embedding_bag` for the features and for each head.

# %% tags=["hide-input"]
node_table(Benchmark.load("two_hop"))

# %% [markdown]
# ## GNAN+
#
# [Our own model](gnan_plus) is timed in the same way, with `fit`'s defaults and its calibration included.
# The tuned GCN is `deep-gcn` with `fit`'s defaults, and skips the features' zeros as GNAN+ does.

# %% tags=["hide-input"]
node_table(Benchmark.load("plus"))

# %% [markdown]
# ## To a million nodes
#
# Exact attention is quadratic in the end. With `candidates=64`, each node chooses among 64 nodes found by
# local expansion. The generated graphs have a mean degree near 8 and hubs that grow with them, and the
# model is PubMed's on 32 features.

# %% tags=["hide-input"]
generated, real = scale.rows.query("graph == 'generated'"), scale.rows.query("graph == 'com-dblp'")
largest = generated.loc[generated.nodes.idxmax()]
slopes = np.polyfit(np.log(generated.nodes), np.log(generated[["first_pass", "steady"]]), 1)[0]
say(
    f"On {scale.machine}, set-up grows with a log-log slope of **{slopes[0]:.2f}** and an epoch "
    f"with **{slopes[1]:.2f}**. At {largest.nodes:,} nodes, set-up takes "
    f"{duration(largest.first_pass)} and an epoch {duration(largest.steady)}, in "
    f"{largest.peak_gigabytes:.1f} GB."
)

costs = {"first_pass": "set-up (s)", "steady": "epoch (s)", "peak_gigabytes": "peak memory (GB)"}
figure, axes = theme.panels(len(costs), height=2.3)
for ax, (cost, label) in zip(axes, costs.items(), strict=True):
    linear = largest[cost] * generated.nodes / largest.nodes
    ax.loglog(generated.nodes, linear, color=theme.GREY, linewidth=0.8, label="linear growth")
    ax.loglog(
        generated.nodes, generated[cost], "o-", color=theme.BLUE, label="generated, with hubs"
    )
    ax.loglog(real.nodes, real[cost], "D", color=theme.ORANGE, label="com-DBLP")
    ax.set(xlabel="nodes", ylabel=label)
theme.legend(figure, axes[0])
show(
    figure,
    "Points parallel to the grey line grow linearly. Memory includes what the libraries take.",
    "Set-up time, epoch time and peak memory against the number of nodes, on logarithmic axes.",
)

# %% [markdown]
# ## What candidates cost
#
# Total variation is the share of a node's attention that would have to move to make it exact, under the
# same trained filters. It is averaged over heads and over 1,000 sampled nodes.

# %% tags=["hide-input"]
results = collect(candidate_sizes(profile, given.graphs, sizes, given.runs), device=device)
accuracy = 100 * results.frame.groupby(["dataset", "method"]).test_accuracy.apply(np.array)
rows = []
for (graph, size), records in results.by_cell.items():
    if size.isdigit():
        change = paired_difference(accuracy[graph, size], accuracy[graph, "gnan-k"])
        distances = np.mean([record.details["total_variation"] for record in records], axis=0)
        rows.append((graph, int(size), *distances, change.mean, change.low, change.high))
points = pd.DataFrame(rows, columns=["graph", "M", "layer 1", "layer 2", "change", "low", "high"])

# %% tags=["hide-input"]
count = points.graph.nunique()
figure, axes = theme.panels(2 * count, columns=count, height=2.0, sharex=True)
for column, (graph, own) in enumerate(points.groupby("graph", sort=False)):
    above, below = axes[column], axes[count + column]
    above.plot(own.M, own["layer 1"], "o-", color=theme.GREEN, label="layer 1")
    above.plot(own.M, own["layer 2"], "s--", color=theme.ORANGE, label="layer 2")
    above.set(title=theme.title(graph), xscale="log", ylim=(0, None))
    below.axhline(0, color=theme.GREY, linewidth=0.8)
    below.errorbar(own.M, own.change, own.high - own.change, fmt="o-", elinewidth=1)
    below.set(xlabel="candidates M", xticks=own.M, xticklabels=own.M)
    below.minorticks_off()
axes[0].set_ylabel("total variation")
axes[count].set_ylabel("accuracy − exact (points)")
theme.legend(figure, axes[0])
show(
    figure,
    "Above, how far attention among the candidates is from exact. Beneath, the change in test accuracy "
    "from the exact model on the same splits and seeds, with 95 % intervals over the few runs.",
    "Total variation and the change in accuracy against the number of candidates, a column for each graph.",
)

# %% [markdown]
# ## Pooling


# %% tags=["hide-input"]
def rivals_table(rows, ratio, caption):
    """Kinds of work by implementation."""
    cells = rows.seconds.map(duration) + rows[ratio].map(" ({:.2f}×)".format)
    table = rows.assign(cell=cells).pivot_table(
        "cell", "work", "implementation", "first", sort=False
    )
    return plain(table.rename_axis(index=None, columns=None), caption)


def graph_tables(benchmark):
    captions = {
        "epoch": "Graph classification. In brackets, the speed-up over plain PyG.",
        "layer": "The pooling layer alone, forward and backward on a batch. In brackets, the "
        "speed-up over the faster SAGPooling.",
    }
    return [
        rivals_table(rows, "speed_up", f"{captions[kind]} On {benchmark.machine}.")
        for kind, rows in benchmark.rows.groupby("kind")
    ]


def text_tables(benchmark):
    tables = []
    for (stand_in, precision, layers), rows in benchmark.rows.groupby(
        ["stand_in", "precision", "layers"]
    ):
        ours = rows.query("work == 'geometric mean'").iloc[0]
        caption = (
            f"One step of fine-tuning {layers} layers of BERT-base in {precision}, on "
            f"{benchmark.machine}{', held to AVX2 to stand in for an older processor' * stand_in}. "
            f"In brackets, the time over ours, which does {ours.gigaflops:.0f} GFLOP/s where one "
            f"large matrix product does {ours.peak_gigaflops:.0f}."
        )
        tables.append(rivals_table(rows, "relative", caption))
    return tables


display(*graph_tables(Benchmark.load("graph")), *text_tables(Benchmark.load("text")))

# %% [markdown]
# ## On a GPU
#
# There the same models run as tensor code, with no kernel of our own. Graphs of a few thousand nodes can leave
# a large GPU mostly waiting for its next instruction, so a speed-up on a CPU need not carry over.

# %% tags=["hide-input"]
tables = dict.fromkeys(["fair", "node", "two_hop", "plus"], lambda found: [node_table(found)])
unmeasured = []
for name, make in (tables | {"graph": graph_tables, "text": text_tables}).items():
    if measured := Benchmark.load(name, "cuda"):
        display(*make(measured))
    else:
        unmeasured.append(f"`{name}`")
if unmeasured:
    say(f"Not measured on a GPU with this code: {listed(unmeasured)}. `make gpu-bench` does that.")

# %% [markdown]
# ## Starting up
#
# Each case is a new process with no compiled kernel. A graph this small needs none, so a second run takes as
# long as the first. `gnan fit` trains four models three times each. On the busy machine, another process spins
# on every core.

# %% tags=["hide-input"]
startup = Benchmark.load("startup")
waits = startup.rows.set_index("work").rename_axis(None)
columns = {
    "Time": waits.seconds.map(duration),
    "Imports of PyG": waits.imports.map("{:.2f}".format),
}
plain(pd.DataFrame(columns), f"On {startup.machine}.")

# %% [markdown]
# ## Rerun it
#
# ```bash
# gnan run speed
# gnan bench node           # or fair, two_hop, plus, scale, graph, text, startup; add --save to put them on this page
# ```
#
# Each benchmark takes a few minutes on two cores, and `scale` and `text` need about 12 GB of memory.

# %% tags=["hide-input"]
say(provenance(results.records()))
