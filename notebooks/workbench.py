# %% [markdown]
# # The workbench
#
# What does a model learn when its settings, or the graph, change under it? Choose a graph and a method,
# press **Train**, and watch. Every run stays in a table, to compare with the next. The controls need a
# kernel, so the book shows only their last picture. To get them, run this, then choose *Run All Cells*:
#
# ```bash
# make lab
# ```

# %% tags=["parameters"]
device = "auto"  # Or "cpu", "cuda" or "cuda:1".
graph = "generated"  # Of the first runs. Or "yours", or one such as "texas" or "cora".
methods = ["mlp", "gnan-k"]  # One first run of each.
homophily = 0.1  # Of the generated graph, as is signal.
signal = 1.0
k = 10  # Each of these changes the first runs that have such a setting.
heads = 3
order = 2
lr = 0.005
epochs = 100
seed = 0
edges = ""  # For "yours": a CSV file with two ids a row,
nodes = ""  # a CSV file with a header and a row a node,
label = "label"  # and its column to predict.

# %% tags=["hide-input"]
from gnan_lib.choices import names
from gnan_lib.datasets.sheets import read_graph
from gnan_lib.site.page import begin
from gnan_lib.site.workbench import Workbench
from gnan_lib.site.workbench_training import defaults

begin("workbench")
if bool(edges) != bool(nodes):
    raise ValueError("Give both edges and nodes, or neither.")
bench = Workbench(read_graph(edges, nodes, label) if nodes else None, device)
bench

# %% [markdown]
# Code can press Train too, and these lines made the runs above. `bench.frame()` gives their table, and
# `bench.runs[-1].model` the last model. `Workbench` also takes a PyG or networkx graph.

# %%
settings = {"homophily": homophily, "signal": signal, "k": k, "heads": heads, "order": order}
settings |= {"lr": lr, "max_epochs": epochs, "seed": seed}
for method in names(methods):
    known = defaults(graph, method)
    bench.train(graph, method, **{name: settings[name] for name in settings if name in known})

# %% [markdown]
# ## Reading it
#
# - **The curves** are those of every run on the shown run's graph and split, each with its number. A
#   colour is a method, in every panel.
# - **The map** has a ring a hop, and a shape a class. Filled nodes are attended in the first layer, and the
#   larger ones get more weight.
# - **Stop**, or interrupting the kernel, ends a run after the epoch in hand. Its scores are those of the
#   epoch that the stopping rule has kept so far. Choose on validation, not on the test column.
# - **The fields** start at the study's settings on a published graph, which is downloaded when first
#   used. The generated graph has 200 nodes of two classes. There, `homophily` is the chance that an edge
#   stays within a class, and `signal` is how far apart the classes' features lie, in standard deviations.
# - **Your own graph** is read and trained on as [the manual](../book/manual/your-own-graph) describes. Unless
#   `balance` is `True` or `False`, classes count alike where they are very unequal.
# - **A saved notebook** reopens with the last picture and table. After reloading the browser's tab, run the
#   cells again, or later runs will not be saved.
#
# ## Things to try
#
# - **Move homophily from 0.1 to 0.9.** Neighbours go from the other class to the same one. Do the
#   filters come to fall with frequency, and does attention move to the neighbours?
# - **Train GNAN-K and the MLP on Texas.** How much attention leaves the node itself, and what does it buy?
# - **Raise the learning rate to 0.05.** A filter that reaches zero everywhere stays there. Its
#   wavelets are then zero too, so under that head every node attends to itself alone.
# - **Set k to 1.** The largest entry of each wavelet gets all the weight whatever the filter, and entries
#   that tie share it equally. No gradient reaches the filters.
# - **Change the seed, then the split.** The validation set is small, so see how much moves by chance
#   before you believe a difference.
#
# ## Rerun it
#
# ```bash
# gnan run workbench                 # this page, in under a minute
# gnan run workbench -p graph texas -p methods gcn,gnan-t
# ```
#
# The first training on a machine also compiles the kernels, which later ones reuse.
