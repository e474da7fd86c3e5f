# %% [markdown]
# # The filter playground
#
# How does a curve over frequencies decide whom a node attends to? Shape the filter $g(\lambda)$, choose
# how many nodes to keep, and click a node. The diamond is the node that attends. Filled nodes are
# attended, and the larger ones get more weight. In the book, the address keeps your choices.

# %% tags=["parameters"]
seed = 0  # Draws the graph. The others are where the sliders start.
peak = 0.0  # 0 to 2
width = 0.5
height = 6.0
k = 8
node = 20

# %% tags=["hide-input"]
import networkx as nx
import numpy as np
import torch

from gnan_lib.choices import whole_number
from gnan_lib.site import theme
from gnan_lib.site.explore import Explorer
from gnan_lib.site.page import begin
from gnan_lib.spectral.eigen import Spectrum

begin("explore_filter")
# A shaken grid whose close points are joined, so that hops can be counted by eye.
grid = np.array([(x, y) for y in range(6) for x in range(8)], dtype=float)
points = (grid + np.random.default_rng(seed).uniform(-0.24, 0.24, grid.shape)).round(2)
graph = nx.random_geometric_graph(len(points), 1.2, pos=dict(enumerate(points.tolist())))
largest = sorted(max(nx.connected_components(graph), key=len))
graph = nx.convert_node_labels_to_integers(graph.subgraph(largest), ordering="sorted")
edge_index, places = torch.tensor(list(graph.edges)).T, points[largest]

# %% tags=["hide-input"]
if not width > 0:
    raise ValueError(f"width must be above 0, not {width}.")
if node not in graph:
    raise ValueError(f"The graph has nodes 0 to {len(graph) - 1}, not {node!r}.")
start = {"peak": peak, "width": width, "height": height, "k": whole_number("k", k, 1)}
spectrum = Spectrum(edge_index, len(graph))
content = {
    "links": [list(graph[each]) for each in range(len(graph))],
    "places": (2 * (places - places.min(0)) / np.ptp(places, 0) - 1).round(3),
    "frequencies": spectrum.frequencies[:, 0],
    "vectors": spectrum.vectors,
    "start": {**start, "node": node},
    "colours": {"attended": theme.BLUE, "chosen": theme.VERMILION, "other": theme.GREY},
}
Explorer("Playground", "playground", content)

# %% [markdown]
# ## Things to try
#
# - **Slide the peak from 0 to 2.** Low frequencies vary slowly over the graph, so a low-pass filter
#   attends to the neighbours. High ones change sign along edges, so a high-pass filter skips the
#   neighbours and attends two hops away.
# - **Narrow the filter.** The fewer frequencies it passes, the further its wavelet spreads.
# - **Lower the height.** The same nodes stay attended, but the softmax weighs them more evenly.
# - **Raise k.** Even a node whose entry in the wavelet is negative gets weight once it is kept. Nodes
#   that tie for the last places share them equally, so more than $k$ can be filled.
#
# ## The same in Python
#
# The page computes $\Psi = U\, g(\Lambda)\, U^\top$, keeps the $k$ largest entries in the node's row and
# takes their softmax, as [the method](gnan_method) describes. A test holds its numbers to this layer's.
# A trained GNAN differs in that a small network draws $g$ and a polynomial stands in for it.

# %%
from gnan_lib import GNANConv
from gnan_lib.spectral.filters import BumpFilter

layer = GNANConv(1, 1, heads=1, order=None, k=k, filter=BumpFilter(peak, width, height))
row = layer.attention(edge_index, len(graph)).to_dense()[0, node]
{other: round(weight, 3) for other, weight in enumerate(row.tolist()) if weight}

# %% [markdown]
# ## Rerun it
#
# ```bash
# gnan run explore_filter                         # this page, in seconds
# gnan run explore_filter -p seed 1 -p peak 2.0   # another graph, under a high-pass filter
# ```
