# %% [markdown]
# # How GNAN works
#
# Can a network learn whom to listen to from the shape of the graph alone? This page builds GNAN in
# plain PyTorch, an equation at a time, trains it, and checks it against the library. The cells in
# view, copied in order, are a whole program; the folded ones only draw and report.

# %% tags=["parameters"]
device = "auto"  # For the library's models: "auto", "cpu" or "cuda". Ours stays on the CPU.
nodes = 400
homophily = 0.1  # The chance that an edge joins two nodes of one class.
heads = 2
order = 2  # The furthest hop attended.
k = 20
epochs = 150
seed = 0

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np

from gnan_lib import fit
from gnan_lib.datasets import generated
from gnan_lib.site import spectra, theme
from gnan_lib.site.page import begin, say, show

begin("gnan_method")
toy = generated.block_model(nodes, homophily, seed=seed)
common = {"device": device, "seed": seed, "max_epochs": epochs}
fits = {"gnan-k": fit(toy, "gnan-k", heads=heads, order=order, k=k, **common)}
fits |= {method: fit(toy, method, **common) for method in ("gcn", "mlp")}
scores = {name: 100 * each.metrics["test_accuracy"] for name, each in fits.items()}
say(
    f"On a generated graph where {100 * (1 - homophily):.0f} % of the edges join unlike nodes, the "
    f"library's GNAN-K classifies **{scores['gnan-k']:.0f} %** of the test nodes correctly. GCN, which "
    f"averages over neighbours, gets {scores['gcn']:.0f} %, and an MLP, which ignores the edges, "
    f"{scores['mlp']:.0f} %. That is one run on one toy graph; [the tables](gnan_tables) have the evidence."
)

# %% [markdown]
# ## A graph has frequencies
#
# Take a symmetric adjacency matrix $A$ with no self-loops, and the diagonal matrix $D$ of its degrees.
# The normalised Laplacian
#
# $$L = I - D^{-1/2} A D^{-1/2} = U \Lambda U^\top$$
#
# has eigenvalues $\lambda$ from 0 to 2. They act as frequencies, and the columns of $U$ as waves.

# %%
import networkx as nx
import torch
from torch import nn


def laplacian(adjacency):
    degree = adjacency.sum(1)
    scale = degree.rsqrt().where(degree > 0, 0)
    return torch.eye(len(adjacency)) - scale[:, None] * adjacency * scale


lattice = nx.convert_node_labels_to_integers(nx.hexagonal_lattice_graph(5, 5))
honeycomb = torch.from_numpy(nx.to_numpy_array(lattice))  # float64, like everything below
frequencies, waves = torch.linalg.eigh(laplacian(honeycomb))

# %% tags=["hide-input"]
layout, centre = nx.kamada_kawai_layout(lattice), min(nx.center(lattice))


def draw(ax, title="", ringed=None, **style):
    rings = [theme.INK if node == ringed else "none" for node in lattice]
    style = {"node_size": 55, "edge_color": "#D0D7DE", "edgecolors": rings, **style}
    nx.draw_networkx(lattice, layout, ax=ax, with_labels=False, linewidths=1.3, **style)
    ax.set(title=title, frame_on=False)
    ax.grid(False)


def signed(values):
    """The square root lets small values show."""
    shades = (values.sign() * values.abs().sqrt()).numpy()
    return {"node_color": shades / abs(shades).max(), "cmap": "RdBu", "vmin": -1, "vmax": 1}


figure, axes = theme.panels(3, height=2)
for ax, wave in zip(axes, (1, 12, -1), strict=True):
    draw(ax, f"λ = {frequencies[wave]:.2f}", **signed(waves[:, wave]))
show(
    figure,
    "Three waves on a honeycomb, blue where positive and red where negative. A wave near λ = 0 "
    "changes slowly from neighbour to neighbour; the one at λ = 2 flips its sign along every edge.",
    "Three honeycomb graphs, coloured in two broad halves, in patches, and in alternation.",
)

# %% [markdown]
# ## A filter makes a wavelet
#
# A filter $g$ says how much of each frequency to keep. Row $v$ of
#
# $$\Psi = g(L) = U\, g(\Lambda)\, U^\top$$
#
# is the *wavelet* $\psi_v$: what the filter makes of a spike at node $v$. GNAN gives each attention
# head a filter, so for now take three fixed ones as three heads.


# %%
def bumps(frequencies):
    """[S, 1] frequencies to [S, 3] responses: low-pass, band-pass and high-pass."""
    return 6 * torch.exp(-4 * (frequencies - torch.tensor([0, 1, 2])) ** 2)


exact = torch.einsum("vs,sh,us->hvu", waves, bumps(frequencies[:, None]), waves)

# %% tags=["hide-input"]
names, grid = ("Low-pass", "Band-pass", "High-pass"), torch.from_numpy(spectra.FREQUENCIES)
figure, axes = plt.subplots(2, 3, figsize=(theme.WIDTH, 3.8), height_ratios=[1, 2])
for head, (curve, picture) in enumerate(axes.T):
    curve.plot(grid, bumps(grid[:, None])[:, head], color=theme.INK)
    curve.set(title=names[head], xlabel="frequency λ", ylabel="response g(λ)")
    draw(picture, ringed=centre, **signed(exact[head, centre]))
show(
    figure,
    "Each filter, and its wavelet at the ringed node. The low-pass wavelet is a hill. The high-pass "
    "one is negative (red) at the neighbours, and positive (blue) again two hops away.",
    "Three filter curves, each above a honeycomb graph whose nodes are coloured by the wavelet.",
)

# %% [markdown]
# ## No eigenvectors are needed
#
# An eigendecomposition takes cubic time. A polynomial of $L$ needs only products, and Chebyshev's
# polynomials come from a recurrence:
#
# $$T_0 = I, \qquad T_1 = L - I, \qquad T_i = 2\, T_1 T_{i-1} - T_{i-2}.$$
#
# Sampling $g$ at $S = p + 1$ frequencies gives the series of order $p$:
#
# $$\Psi \approx \frac{c_0}{2} I + \sum_{i=1}^{p} c_i T_i, \qquad
# c_i = \frac{2}{S} \sum_{s=1}^{S} g(1 + \cos\theta_s) \cos i\theta_s,$$
#
# where $\theta_s = \pi (s - \frac{1}{2}) / S$. The $T_i$ never change in training. Only the few
# numbers $c_i$ move.


# %%
def chebyshev_basis(adjacency, order):
    identity = torch.eye(len(adjacency), dtype=torch.float64)
    terms = [identity, laplacian(adjacency) - identity]
    while len(terms) <= order:
        terms.append(2 * terms[1] @ terms[-1] - terms[-2])
    return torch.stack(terms)


def wavelets(g, basis):
    """[heads, N, N]"""
    steps = torch.arange(len(basis), dtype=torch.float64)[:, None]
    angles = torch.pi * (steps + 0.5) / len(basis)
    c = 2 / len(basis) * torch.cos(steps * angles.T) @ g(1 + angles.cos())
    return torch.einsum("ih,ivu->hvu", torch.cat([c[:1] / 2, c[1:]]), basis)


psi = wavelets(bumps, chebyshev_basis(honeycomb, 16))
assert torch.allclose(psi, exact, atol=1e-3)

# %% tags=["hide-input"]
figure, axes = theme.panels(3, height=2)
for ax, terms in zip(axes, (2, 4, 16), strict=True):
    series = wavelets(bumps, chebyshev_basis(honeycomb, terms))[2, centre]
    error = (series - exact[2, centre]).abs().max()
    draw(ax, f"p = {terms}: off by {error:.1g}", centre, **signed(series))
show(
    figure,
    "The high-pass wavelet from series of three orders, each with its largest error. A series of "
    "order p is exactly zero more than p hops away.",
    "Three honeycomb graphs on which a pattern of alternating rings reaches further and further.",
)

# %% [markdown]
# [Appendix A](gnan_chebyshev) measures this error for learned filters too.
#
# ## Each node keeps k others
#
# Node $v$ has $k$ places, and gives them to the nodes where $\psi_v$ is largest. That is GNAN-K;
# GNAN-T keeps every node above a threshold instead. The paper leaves three cases open, which we
# settle so that the numbering of the nodes never matters:
#
# - Nodes more than $p$ hops away have $\psi = 0$ whatever the filter. They get no place.
# - Nodes that tie at rank $k$ share the remaining places equally. If $a$ nodes lie above the tie and
#   $t$ in it, each of those $t$ has the share $m_{vu} = (k - a)/t$. Values within rounding are tied.
# - A tie at $\psi = 0$, as under a flat filter, is left out. A node left with nothing keeps itself.


# %%
def within(adjacency, hops):
    return torch.matrix_power(adjacency + torch.eye(len(adjacency)), hops) > 0


def shares(psi, reach, k):
    """1 for a node that has a place, 0 for one that has none, and a fraction in a tie."""
    psi = psi.detach().masked_fill(~reach, -torch.inf)
    places = reach.sum(1, keepdim=True).clamp(max=k)
    last = psi.topk(int(places.max())).values.take_along_dim(places[None] - 1, dim=2)
    tied = torch.isclose(psi, last, rtol=1e-10, atol=1e-14)
    above = (psi > last) & ~tied
    each = (places - above.sum(2, keepdim=True)).double() / tied.sum(2, keepdim=True)
    kept = above + tied * each * (last.abs() > 1e-14)
    return kept + torch.diag_embed(kept.sum(2) == 0)


# %% [markdown]
# A softmax over the places turns the wavelet into attention:
#
# $$a_{vu} = \frac{m_{vu}\, e^{\psi_{vu}}}{\sum_w m_{vw}\, e^{\psi_{vw}}}.$$


# %%
def attention(psi, reach, k):
    return (psi + shares(psi, reach, k).log()).softmax(2)


star = torch.from_numpy(nx.to_numpy_array(nx.star_graph(4)))  # Node 0 has four equal leaves.
print(shares(wavelets(bumps, chebyshev_basis(star, 16)), within(star, 16), k=3)[0, 0])

# %% [markdown]
# The hub takes one of its three places itself, and its four leaves share the other two.

# %% tags=["hide-input"]
weights = attention(psi, within(honeycomb, 16), 10)[:, centre].numpy()
figure, axes = theme.panels(3, height=2)
for ax, name, row in zip(axes, names, weights, strict=True):
    draw(
        ax, name, centre, node_size=12 + 600 * row, node_color=np.where(row, theme.BLUE, "#D0D7DE")
    )
show(
    figure,
    "The ringed node's attention with k = 10, as area. The low-pass head attends to the nearest "
    "nodes. The high-pass head skips the neighbours for the nodes two hops away.",
    "Three honeycomb graphs on which the attended nodes are coloured.",
)

# %% [markdown]
# ## The filter is learned
#
# A small MLP maps $\lambda$ to one response a head. Each head then averages the projected features
# with its own attention, and a layer joins its heads:
#
# $$h_v = \big\Vert_{\text{heads}}\ \mathrm{ELU}\Big(\sum_u a_{vu}\, x_u W\Big).$$
#
# The features never enter $a_{vu}$. Unlike GAT's, this attention depends only on the graph and the
# filter, and it can reach any node within $p$ hops in one layer. Choosing the places has no gradient;
# the softmax is what trains the filter. The network is two such layers, the second with one head.


# %%
class Layer(nn.Module):
    def __init__(self, inputs, outputs, heads):
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, outputs)))
        self.filter = nn.Sequential(
            nn.Linear(1, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, heads), nn.ReLU()
        )  # fmt: skip
        nn.init.ones_(self.filter[4].bias)  # So that no head starts dead.

    def forward(self, x, basis, reach, k):
        by_head = attention(wavelets(self.filter, basis), reach, k) @ (x @ self.weight)
        return nn.functional.elu(torch.cat(list(by_head), dim=1))


class Network(nn.Module):
    def __init__(self, inputs, hidden, classes, heads):
        super().__init__()
        self.convs = nn.ModuleList(
            [Layer(inputs, hidden, heads), Layer(heads * hidden, classes, 1)]
        )

    def forward(self, x, *graph):
        return self.convs[1](self.convs[0](x, *graph), *graph)


# %% [markdown]
# That is all of GNAN but dropout, which the library applies to the inputs and to the attention.
#
# ## Train it
#
# The graph is the one from the top of the page: two classes, with noisy features.

# %%
from gnan_lib.datasets.generated import block_model

data = block_model(nodes, homophily, seed=seed)
x, train, test = data.x.double(), data.train_mask[:, 0], data.test_mask[:, 0]
adjacency = torch.zeros(nodes, nodes, dtype=torch.float64)
adjacency[*data.edge_index] = 1
graph = chebyshev_basis(adjacency, order), within(adjacency, order), k

torch.manual_seed(seed)
model = Network(x.size(1), 8, 2, heads).double()
optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
correct = []
for _ in range(epochs):
    logits = model(x, *graph)
    optimiser.zero_grad()
    nn.functional.cross_entropy(logits[train], data.y[train]).backward()
    optimiser.step()
    correct.append(logits.argmax(1) == data.y)
print(f"Test accuracy: {correct[-1][test].double().mean():.0%}")

# %% tags=["hide-input"]
mosaic = [["curve", "curve"], ["filters 1", "hops 1"], ["filters 2", "hops 2"]]
figure, axes = plt.subplot_mosaic(mosaic, figsize=(theme.WIDTH, 6))
ours = 100 * torch.stack(correct)[:, data.val_mask[:, 0]].double().mean(1)
axes["curve"].plot(range(1, epochs + 1), ours, color=theme.INK, label="Built here")
for method, each in fits.items():
    accuracy = 100 * np.array(each.history)[:, 1]
    style = {"color": theme.colour(method), "label": theme.title(method), "linewidth": 1}
    axes["curve"].plot(np.arange(len(accuracy)) + 1, accuracy, **style)
axes["curve"].set(xlabel="epoch", ylabel="validation accuracy (%)", title="Training")
axes["curve"].legend(ncols=4, loc="lower right")

hops = sum(~within(adjacency, hop) for hop in range(order))  # Exact up to `order`.
shades = plt.colormaps["Purples"](np.linspace(0.95, 0.5, heads))  # No method has these colours.
for number, layer in enumerate(model.convs, 1):
    with torch.no_grad():
        paid = attention(wavelets(layer.filter, graph[0]), *graph[1:])
        curves = layer.filter(grid[:, None])
    by_hop = np.array([(paid * (hops == hop)).sum(2).mean(1).numpy() for hop in range(order + 1)])
    spectra.hop_bars(axes[f"hops {number}"], by_hop.T, colours=shades)
    axes[f"hops {number}"].set_title(f"Layer {number}: attention")
    ax = axes[f"filters {number}"]
    ax.set_prop_cycle(color=shades)
    ax.plot(grid, curves)
    ax.set(title=f"Layer {number}: filters", xlabel="frequency λ", ylabel="response g(λ)")
show(
    figure,
    "Validation accuracy beside the library's models, and what our trained layers do; each shade of "
    "purple is a head. With two classes and low homophily, nodes two hops apart tend to agree, so "
    "look for a head that skips the first hop. A filter that has fallen to zero leaves each node with itself.",
    "Validation curves for four models, then the learned filters and attention by distance in two layers.",
)

# %% [markdown]
# Two hops are all that this graph needs. With a higher `order`, a nearly flat filter's smallest ripples
# decide which distant nodes make the top $k$, which can make training erratic; try `order = 8`.
# Try other seeds too: a filter can settle on the node itself, and the network is then an MLP.
#
# ## The library agrees
#
# Given the weights that we have just trained, [`GNAN`](../book/manual/gnan-layer.md) from
# [our library](../book/manual/source.md) computes the same attention and the same logits.

# %%
from gnan_lib import GNAN

library = GNAN(x.size(1), 8, 2, heads=heads, order=order, k=k).double()
library.load_state_dict(model.state_dict())

first = attention(wavelets(model.convs[0].filter, graph[0]), *graph[1:])
torch.testing.assert_close(first, library.convs[0].attention(data.edge_index, nodes).to_dense())
torch.testing.assert_close(model(x, *graph), library(x, data.edge_index))

# %% [markdown]
# The difference is cost. Our version holds $N \times N$ matrices, which stops it at a few thousand
# nodes. The library finds the same places in bounded memory; [Speed](speed) measures what that saves.
#
# ## Rerun it
#
# ```bash
# gnan run gnan_method
# gnan run gnan_method -p homophily 0.9 -p order 4
# ```
#
# The first command rebuilds this page. Neither needs a data set, and each takes seconds once the
# library's kernels are compiled.
