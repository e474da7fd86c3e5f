# %% [markdown]
# # Other methods as filters: Appendix D
#
# The paper presents GCN, polynomial filters, GAT's mask and DeepWalk as special cases of its spectral
# view. Do the identities hold?
#
# **Three do, and DeepWalk's does once a misprint is mended.** Each check below is the largest
# absolute difference between two matrices, in float64, and the page stops if it says otherwise.

# %% tags=["parameters"]
nodes = 60
theta = [0.5, -1.0, 0.75, 0.25]  # A polynomial's coefficients, lowest power first.
window = 5  # DeepWalk's.
seed = 0

# %% tags=["hide-input"]
import networkx as nx
import torch
from numpy.polynomial import Chebyshev, Polynomial
from torch_geometric.nn import ChebConv, GATConv, GCNConv
from torch_geometric.utils import to_dense_adj

from gnan_lib.site.page import begin, say

begin("gnan_special_cases")
torch.manual_seed(seed)
torch.set_grad_enabled(False)


def gap(first, second, equal=True):
    assert torch.allclose(first, second, atol=1e-9 * float(second.abs().max())) == equal
    return f"**{float((first - second).abs().max()):.1e}**"


# %%
graph = nx.powerlaw_cluster_graph(nodes, 2, 0.3, seed=seed)
adjacency = torch.from_numpy(nx.to_numpy_array(graph))
edge_index, identity = adjacency.nonzero().T, torch.eye(nodes, dtype=torch.float64)
degree = adjacency.sum(1)


def filtered(adjacency, g):
    """U g(Λ) Uᵀ, for the normalised Laplacian of this graph, loops and all."""
    scale = adjacency.sum(1).rsqrt()
    frequencies, vectors = torch.linalg.eigh(identity - scale[:, None] * adjacency * scale)
    return vectors * g(frequencies) @ vectors.T


# %% [markdown]
# ## GCN
#
# Feeding a layer the identity, with identity weights, reads off its propagation matrix $\hat A$. It is
# the filter $g(\lambda) = 1 - \lambda$ on the graph with a loop at every node.

# %%
gcn = GCNConv(nodes, nodes, bias=False).double()
gcn.lin.weight.copy_(identity)
propagation = gcn(identity, edge_index)
low_pass = filtered(adjacency + identity, lambda f: 1 - f)

# %% tags=["hide-input"]
weights, sums = propagation[propagation > 0], propagation.sum(1)
say(
    f"Against PyG's `GCNConv`, the filter differs by {gap(low_pass, propagation)}. "
    f"**The paper's wording holds only loosely.** It calls these weights 0 or 1, and here the non-zero ones run "
    f"from {weights.min():.2f} to {weights.max():.2f}. Rows sum to between {sums.min():.2f} and "
    f"{sums.max():.2f}, so no softmax can produce them: GCN fits Equation 4's form, but no GNAN equals it."
)

# %% [markdown]
# ## Polynomial filters
#
# $\sum_k \theta_k L^k$ is the filter $g(\lambda) = \sum_k \theta_k \lambda^k$. PyG's `ChebConv` computes
# it once the polynomial is rewritten in Chebyshev's basis on $[0, 2]$.

# %%
series = Polynomial(theta).convert(domain=[0, 2], kind=Chebyshev).coef
cheb = ChebConv(nodes, nodes, K=len(series), bias=False).double()
for linear, coefficient in zip(cheb.lins, series, strict=True):
    linear.weight.copy_(coefficient * identity)
polynomial = cheb(identity, edge_index, lambda_max=2.0)
powers = filtered(adjacency, lambda f: sum(c * f**k for k, c in enumerate(theta)))

# %% tags=["hide-input"]
say(
    f"The two differ by {gap(powers, polynomial)}, so **the identity "
    f"holds** for $\\Psi$. It is not GNAN's attention: {100 * (polynomial < -1e-12).double().mean():.0f} % "
    "of this matrix is negative, and a softmax has no negative weights."
)

# %% [markdown]
# ## GAT's mask
#
# Equation 11 recovers the adjacency matrix as $D^{1/2}\, U (I - \Lambda) U^\top D^{1/2}$, and a threshold
# of zero should then leave exactly the pairs that GAT attends to.

# %%
gat = GATConv(nodes, 4, add_self_loops=False).double()
_, (pairs, alpha) = gat(identity, edge_index, return_attention_weights=True)
attended = to_dense_adj(pairs, edge_attr=alpha[:, 0])[0] > 0
mask = degree.sqrt()[:, None] * filtered(adjacency, lambda f: 1 - f) * degree.sqrt()

# %% tags=["hide-input"]
say(
    f"It differs from the adjacency matrix by {gap(mask, adjacency)}, so **the identity holds**. With a "
    f"threshold of $10^{{-9}}$, {int(((mask > 1e-9) != attended).sum())} pairs disagree with `GATConv`'s. With "
    f"the paper's threshold of exactly 0, {int(((mask > 0) != attended).sum()):,} do, because rounding error "
    "passes it. GAT as usually run also attends to the node itself, which this mask leaves out."
)

# %% [markdown]
# ## DeepWalk
#
# DeepWalk factorises the logarithm of
# $\frac{\mathrm{vol}(G)}{T} \big(\sum_{r=1}^T P^r\big) D^{-1}$, with $P = D^{-1} A$ (Equation 13). The
# sum is the filter $g(\lambda) = \sum_r (1 - \lambda)^r$ between two scalings by degree.

# %%
walks = sum(torch.matrix_power(adjacency / degree[:, None], r) for r in range(1, window + 1))
closed_form = degree.sum() / window * walks / degree

spectral = filtered(adjacency, lambda f: sum((1 - f) ** r for r in range(1, window + 1)))
spectral = degree.sum() / window * degree.rsqrt()[:, None] * spectral
printed, mended = spectral * degree.sqrt(), spectral * degree.rsqrt()

# %% tags=["hide-input"]
say(
    f"**Equation 14 as printed does not hold:** it is off by {gap(printed, closed_form, equal=False)}. It ends in "
    "$D^{1/2}$, having lost Equation 13's $D^{-1}$. Ending in $D^{-1/2}$, it differs by "
    f"{gap(mended, closed_form)}, so the point that it makes stands."
)

# %% [markdown]
# ## Rerun it
#
# ```bash
# gnan run gnan_special_cases
# gnan run gnan_special_cases -p nodes 200 -p window 10
# ```
