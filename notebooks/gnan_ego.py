# %% [markdown]
# # One node's attention: Figure 1
#
# The paper pictures a low-pass head that attends to a node's neighbours, and a high-pass head that
# skips them. Do trained heads divide the work like that?

# %% tags=["parameters"]
profile = "published"  # Or "quick" or "paper", with their own values for what you leave alone.
device = "auto"  # Or "cpu", "cuda" or "cuda:1".
graph = "citeseer"  # Any of Table 2's.
node = 269  # The paper's own. Other graphs start from node 0.
radius = 3  # In hops.
heads = []  # Of the first layer, from 1, such as [1, 4]. If empty, the two that differ most on neighbours.
methods = ["gnan-t", "gnan-k"]

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import networkx as nx
import numpy as np

from gnan_lib.site import spectra, theme
from gnan_lib.site.ego import CLASS_COLOURS, Ego
from gnan_lib.site.page import begin, provenance, say, show
from gnan_lib.study.experiments.gnan import ego_network
from gnan_lib.study.results import collect

given = begin("gnan_ego")
results = collect(ego_network(profile, given.graph, given.node, radius, methods), device=device)
egos = {record.spec.method: Ego.of(record) for record in results.records()}

place, node = theme.title(results.cells[0].dataset), results.records()[0].spec.settings["node"]
lines = [
    f"Node {node} of {place} divides its attention (%) between itself / its neighbours / nodes further out as:\n"
]
for method, ego in egos.items():
    shares = 100 * np.column_stack([ego.by_hop[:, :2], ego.by_hop[:, 2:].sum(1)])
    first, second = shares[:-1], shares[-1]
    lines.append(
        f"- **{theme.title(method)}:** {spectra.slashed(first.mean(0))} in the first layer, whose "
        f"{len(first)} heads differ by at most {np.ptp(first, axis=0).max():.1f} points, and "
        f"{spectra.slashed(second)} in the second."
    )
say("\n".join(lines))

# %% [markdown]
# ## The maps
#
# Shape and colour give a node's class. A filled node is attended, with its area growing with its
# weight; a hollow one is not. Nodes that tie for GNAN-K's last places share them, so more than $k$
# can be filled.


# %% tags=["hide-input"]
def draw_map(ax, ego, network, places, weights):
    nx.draw_networkx_edges(network, places, ax=ax, edge_color="#D0D7DE", width=0.7)
    xy, labels = np.array([places[member] for member in ego.nodes]), np.array(ego.labels)
    for label in np.unique(labels):
        shade, shape = CLASS_COLOURS[label % 7], "os^DvPX"[label % 7]
        hollow, filled = (labels == label) & (weights == 0), (labels == label) & (weights > 0)
        ax.scatter(*xy[hollow].T, 14, "white", marker=shape, edgecolors=shade, zorder=2)
        ax.scatter(*xy[filled].T, 14 + 520 * weights[filled], shade, marker=shape, zorder=2)
        ax.scatter([], [], 28, shade, marker=shape, label=f"class {label}")
    pointer = {"arrowstyle": "-", "color": theme.INK, "linewidth": 0.8}
    ax.annotate(
        "$v$", xy[0], (16, 14), textcoords="offset points", arrowprops=pointer, size="large"
    )
    ax.set_axis_off()


def chosen_rows(ego):
    """The rows of ``ego.attention`` to draw: the first layer's chosen heads, then the second layer."""
    own, neighbours = ego.by_hop[:-1, :2].T
    ranked = np.lexsort((-own, neighbours)) + 1
    chosen = heads or dict.fromkeys([ranked[-1], ranked[0]])
    if not all(1 <= head <= len(ranked) for head in chosen):
        raise ValueError(f"Heads count from 1 to {len(ranked)}, so {heads} will not do.")
    return [*(head - 1 for head in chosen), len(ranked)]


# %% tags=["hide-input"]
distances = ["self", *map(str, range(1, radius + 1)), f"{radius + 1}+"]
for method, ego in egos.items():
    layers = results.records(method=method)[0].details["layers"]
    filters = [head for layer in layers for head in layer["coefficients"]]
    rows, layout, shade = chosen_rows(ego), ego.graph(), theme.colour(method)
    figure = plt.figure(figsize=(theme.WIDTH, 2.6 * len(rows) + 0.3))
    grid = figure.add_gridspec(2 * len(rows), 2, width_ratios=[1.9, 1])
    for index, row in enumerate(rows):
        name = f"Layer 1, head {row + 1}" if row < len(filters) - 1 else "Layer 2"
        picture = figure.add_subplot(grid[2 * index : 2 * index + 2, 0], title=name)
        draw_map(picture, ego, *layout, ego.attention[row])
        spectra.filters(figure.add_subplot(grid[2 * index, 1]), [filters[row]], [shade])
        bars = figure.add_subplot(grid[2 * index + 1, 1])
        bars.bar(distances, 100 * ego.by_hop[row], color=shade)
        bars.set(xlabel="hops from $v$", ylabel="attention (%)", ylim=(0, 100))
    theme.legend(figure, figure.axes[0], columns=7)
    show(
        figure,
        f"{theme.title(method)}: the {len(ego.nodes)} nodes within {radius} hops of v, beside each "
        "head's filter and its attention by distance. A filter that falls with λ favours the "
        "neighbours, and one that rises avoids them. Its overall height is what favours v itself.",
        "For each head, a network drawing with attended nodes filled, a filter curve and a bar chart.",
    )

# %% [markdown]
# ## What differs, and why
#
# This is the method as printed; [What the authors ran](gnan_authors) draws the same node from their weights,
# and from their model retrained. The models have the settings of [Table 4](gnan_heads), whose many heads give
# different filters the best chance to appear; that page draws all of them.
#
# ## Rerun it
#
# ```bash
# gnan run gnan_ego
# gnan run gnan_ego -p heads "[1, 2, 3]"      # redraws from the record
# gnan run gnan_ego -p graph texas -p node 7  # trains once, then reuses the weights
# ```
#
# Weights are not published, so the first new node on a graph trains its model.

# %% tags=["hide-input"]
say(provenance(results.records()))
