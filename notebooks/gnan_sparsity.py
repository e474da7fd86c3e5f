# %% [markdown]
# # Density and runtime: Figure 3
#
# Does sparser attention make GNAN faster, and what does it cost in accuracy?

# %% tags=["parameters"]
profile = "published"  # Or "quick" or "paper", with their own values for what you leave alone.
device = "auto"  # Or "cpu", "cuda" or "cuda:1".
graphs = ["chameleon", "cora"]  # Any of Table 2's.
k_values = [1, 2, 5, 10, 20, 50, 100]
thresholds = [1e-9, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1, 10]
epochs = 100
runs = 1  # A point. The paper profile has five, of 500 epochs.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import seaborn as sns

from gnan_lib.site import theme
from gnan_lib.site.page import begin, provenance, say, show
from gnan_lib.study.experiments.gnan import sparsity
from gnan_lib.study.gnan_frames import sparsity_points
from gnan_lib.study.results import collect

given = begin("gnan_sparsity")
cells = sparsity(profile, given.graphs, k_values, thresholds, given.epochs, given.runs)
results = collect(cells, device=device)
points = sparsity_points(results)

lines = []
for (graph, method), own in points.groupby(["graph", "method"], sort=False):
    means = own.groupby("value", as_index=False).mean(numeric_only=True)
    selective = means.density.where(means.density < 100, 0)  # At 100 %, it is a mere mean.
    sparse, dense = means.loc[means.density.idxmin()], means.loc[selective.idxmax()]
    symbol = "k" if method == "gnan-k" else "t"
    lines.append(
        f"- **{theme.title(method)} on {theme.title(graph)}:** {sparse.milliseconds:.0f} ms an epoch at "
        f"its sparsest ({sparse.density:.2f} % of pairs, {symbol} = {sparse.value:g}) and "
        f"{dense.milliseconds:.0f} ms at its densest selection ({dense.density:.1f} %, {symbol} = {dense.value:g})."
    )
machines = {
    f"{record.environment['hardware']} ({record.environment['threads']} threads), as the mean over "
    f"{record.spec.settings['max_epochs']} epochs"
    for record in results.records()
}
warning = " **Times from different machines do not compare.**" if len(machines) > 1 else ""
say("\n".join(lines) + f"\n\nTimes were measured on {'; and on '.join(sorted(machines))}.{warning}")

# %% [markdown]
# Density is the share of all pairs of nodes that get attention in the first layer, at the epoch that
# validation chose. A published point is one run of 100 epochs, on the first split, so accuracy carries a
# point or two of noise. The `paper` profile has five runs of 500 epochs, whose range is drawn as a band; it
# has not been run. The published runs had the machine to themselves.
#
# ## Keeping the top k


# %% tags=["hide-input"]
def sweep_figure(method, xlabel):
    """A column a graph: density, time and accuracy."""
    measures = {
        "density": "density (%)",
        "milliseconds": "epoch (ms)",
        "accuracy": "test accuracy (%)",
    }
    by_graph = points[points.method == method].groupby("graph", sort=False)
    figure, grid = plt.subplots(
        3, len(by_graph), figsize=(theme.WIDTH, 5.2), sharex=True, squeeze=False
    )
    look = {"x": "value", "errorbar": ("pi", 100), "markeredgewidth": 0}
    for column, (graph, own) in zip(grid.T, by_graph, strict=True):
        for ax, measure in zip(column, measures, strict=True):
            line = {"marker": "o", "color": theme.colour(method), "label": "float64"}
            sns.lineplot(own, y=measure, legend=False, ax=ax, **look, **line)
            ax.set(xscale="log", xlabel="", ylabel=measures[measure] if ax in grid[:, 0] else "")
            ax.tick_params("x", which="minor", bottom=False, labelbottom=False)
        density, time, accuracy = column
        density.set(title=theme.title(graph), yscale="log")
        time.set_ylim(0, 1.15 * own.milliseconds.max())
        accuracy.set_xlabel(xlabel)
        if method == "gnan-t":
            line = {"marker": "X", "color": theme.INK, "linestyle": "--", "linewidth": 1}
            line["label"] = "the same weights in float32"
            sns.lineplot(own, y="density_float32", legend=False, ax=density, **look, **line)
            density.set(xlabel="", ylabel=measures["density"] if density in grid[:, 0] else "")
    return figure


figure = sweep_figure("gnan-k", "k")
figure.axes[-1].set_xticks(k_values, map(str, k_values))
show(
    figure,
    "Density is about k / N: more where nodes tie at rank k and share the remaining places, and less "
    "where fewer than k nodes are within reach.",
    "Density, epoch time and accuracy against k, a column for each graph.",
)

# %% [markdown]
# ## Keeping what passes a threshold
#
# A threshold controls density only loosely, since the filter can learn to move $\psi$ across it. When
# nothing in a row passes, the row attends to every node alike, which counts as fully dense.

# %% tags=["hide-input"]
figure = sweep_figure("gnan-t", "threshold t")
theme.legend(figure, figure.axes[0])
show(
    figure,
    "Where no entry passes the threshold, density jumps to 100 %. The two density curves part only if "
    "float32 is selecting its own rounding error.",
    "Density, epoch time and accuracy against the threshold, a column for each graph.",
)

# %% [markdown]
# ## What differs, and why
#
# - **These are this library's times**, so their shape is not the paper's. GNAN-T skips the pairs that
#   cannot reach the threshold, so its time follows t as well as the density. A row that attends to all nodes alike is computed as a
#   mean, so full density is cheap here, where a dense implementation finds it dearest.
# - **The threshold sweep runs in float64**, which is slower than float32. GNAN-T is also
#   narrower than GNAN-K on Chameleon. Compare times within a figure, not between them.
# - **Runs are shorter** than in [Table 2](gnan_tables), so accuracies can be lower, above all on Cora,
#   whose learning rate is small.
#
# ## Rerun it
#
# ```bash
# gnan run gnan_sparsity
# gnan run gnan_sparsity -p graphs texas -p k_values "[3, 30]"
# gnan sweep gnan-sparsity --afresh --store again  # your own machine's times
# gnan run gnan_sparsity --store again
# ```

# %% tags=["hide-input"]
say(provenance(results.records()))
