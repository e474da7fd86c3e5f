# %% [markdown]
# # Your own graph, in a notebook
#
# Would attention beyond the neighbours help on your data? This page trains GNAN+ and GNAN-K beside the two
# models that they have to beat: an MLP, which ignores the edges, and a GCN, which averages over them. It
# keeps whichever validates best.
#
# Point `edges` and `nodes` at two CSV files to find out; the [manual](../book/manual/your-own-graph)
# describes them. Until you do, the page draws a small graph in which most edges join unlike nodes, and
# hides a tenth of its labels. Unlike the other chapters, it trains as it runs.

# %% tags=["parameters"]
device = "auto"  # Or "cpu", "cuda" or "cuda:1".
edges = ""  # A CSV file with two ids a row.
nodes = ""  # A CSV file with a header: the id, features, and the label.
label = "label"
csv_options = {}  # Such as {"id": "name", "ignore": ["notes"], "encoding": "cp1252"}.
trust = []  # Columns to use even if they seem to give the label away.
homophily = 0.1  # Of the generated graph.
method = "best"  # On validation. Or one to keep, such as "gnan-k".
settings = {}  # Changes for every method that has them, such as {"k": 5, "heads": 2}.
balance = None  # True or False. None lets every class count alike if sizes differ threefold.
runs = 3
seed = 0
out = ""  # A folder for predictions.csv, the model and the report.

# %% tags=["hide-input"]
from IPython.display import HTML

from gnan_lib.own import report
from gnan_lib.site.page import begin

begin()
if bool(edges) != bool(nodes):
    raise ValueError("Give both edges and nodes, or neither.")

# %%
from gnan_lib.datasets.generated import block_model
from gnan_lib.datasets.sheets import read_graph
from gnan_lib.own.comparison import fit_best
from gnan_lib.own.output import save

if nodes:
    graph = read_graph(edges, nodes, label, **csv_options)
else:
    graph = block_model(300, homophily, signal=1.5, splits=runs)
    graph.y[-30:] = -1

comparison = fit_best(
    graph, method, runs, seed, device=device, settings=settings, trust=trust, balance=balance
)
if out:
    save(comparison, out)
    print(f"The saved predictions.csv, in {out}, has every node.")

# %% [markdown]
# ## The graph
#
# Homophily is the first thing to look at. Well above its value for random edges, neighbours are good
# evidence. Near that value, the edges may say little. A low value does not doom a GCN: with two classes,
# "my neighbours are of the other class" is as telling as "they are of mine".

# %% tags=["hide-input"]
HTML(report.graph_section(comparison))

# %% [markdown]
# ## The models on the same splits
#
# Each model has its default settings, and stops training on the validation nodes. These also choose
# the model to keep; the test nodes only say how good it is. A model is worth having if it beats guessing.

# %% tags=["hide-input"]
HTML(report.scores_section(comparison))

# %% [markdown]
# ## What GNAN learned
#
# Each head of GNAN-K learns a filter over the graph's frequencies, and the filter decides whom a node attends to.
# If nearly all attention stays on the node itself, GNAN has become an MLP, and the edges played no part.

# %% tags=["hide-input"]
HTML(report.attention_section(comparison))

# %% [markdown]
# ## The nodes to predict

# %% tags=["hide-input"]
HTML(report.predictions_section(comparison))

# %% [markdown]
# ## Rerun it
#
# ```bash
# gnan run your_own_graph
# gnan run your_own_graph -p homophily 0.9
# gnan run your_own_graph -p edges edges.csv -p nodes nodes.csv -p label topic
# gnan fit --edges edges.csv --nodes nodes.csv --label topic --out fitted
# gnan predict fitted/model --edges new-edges.csv --nodes new-nodes.csv --out predicted
# ```
#
# The first command rebuilds this page. The last two need no notebook: `gnan fit` writes the predictions,
# the model, and this page's tables and figure as one HTML file, and `gnan predict` applies that model to
# new files.
