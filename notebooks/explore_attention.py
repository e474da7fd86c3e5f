# %% [markdown]
# # Explore attention
#
# Whom does a trained head attend to, and which tokens does BERT listen to? Both explorers draw from
# records. In the book, the address keeps your choices.

# %% tags=["parameters"]
profile = "published"  # Or "quick" or "paper", whose runs are trained first if you lack them.
device = "auto"  # Or "cpu", "cuda" or "cuda:1".
graphs = ["citeseer", "texas", "wisconsin"]  # Any of Table 2's.

# %% tags=["hide-input"]
import numpy as np

from gnan_lib.site import theme
from gnan_lib.site.ego import CLASS_COLOURS
from gnan_lib.site.explore import Control, Explorer, sentence
from gnan_lib.site.page import begin, provenance, say
from gnan_lib.study.experiments.authors import PAPER_GRAPH, PAPER_NODE
from gnan_lib.study.experiments.explorer import attention_explorer
from gnan_lib.study.experiments.text import centrality
from gnan_lib.study.results import collect

given = begin("explore_attention")
models = collect(attention_explorer(profile, given.graphs), device=device)
texts = collect(centrality(profile), device=device)

# %% [markdown]
# ## One node's attention
#
# Choose a graph, a model and a head, then type a node's number or click a node. Each ring is one hop
# further out, and shape and colour give a node's class. Filled nodes are attended, and the larger ones
# get more weight. CiteSeer opens on the node of [the paper's Figure 1](gnan_authors).


# %% tags=["hide-input"]
def heads_of(record):
    """A head is a filter's Chebyshev coefficients, or the authors' three mixing numbers."""
    spec, theirs = record.spec, record.spec.task == "authors"
    return {
        "title": "The authors' weights" if theirs else theme.title(spec.method),
        "method": spec.method,
        "limit": spec.settings.get("k", spec.settings.get("threshold", 0)),
        "layers": [each["mix" if theirs else "coefficients"] for each in record.details["layers"]],
    }


shown = {}
for structure in models.records(method="structure"):
    graph, links = structure.spec.dataset, structure.details["links"]
    heads = {r.spec.method: heads_of(r) for r in models.records(graph) if r is not structure}
    # The paper's own node, or else the first with enough neighbours to make a picture.
    start = PAPER_NODE if graph == PAPER_GRAPH else np.argmax([len(to) > 3 for to in links])
    shown[graph] = {"title": theme.title(graph), "models": heads, "start": start}
    shown[graph] |= structure.details
Explorer("Attention", "trained", {"graphs": shown, "colours": CLASS_COLOURS})

# %% [markdown]
# - **GNAN-K and GNAN-T** are the first runs of [Table 2](gnan_tables). The page applies their recorded
#   Chebyshev coefficients to the whole graph, as [the method](gnan_method) describes. Records keep four
#   digits, and the page works in double precision, so nodes that nearly tie may rank otherwise than in
#   training.
# - **The authors' weights** are [their two-hop model](gnan_authors), in which a head is three numbers.
#   It follows edges only in their listed direction, which the picture does not show, so on the web graphs
#   it may pass over a neighbour.
# - **Moving $k$ or $t$** changes what is kept of the wavelet $\psi$. The filter stays as it was trained;
#   [the workbench](workbench) retrains.
#
# A test in a browser holds the page's weights to the library's.

# %% [markdown]
# ## Token centrality
#
# [Self-Attention Pooling](pooling_text_method) weighs each token by the attention that it receives,
# averaged over a range of layers. The sliders open at the paper's choice. Move both to the first layers,
# and compare the weight that the words get. The model is pretrained BERT, before any fine-tuning.


# %% tags=["hide-input"]
def view(record, *ends):
    first, last = sorted(ends)
    layers, tokens = 100 * np.array(record.details["centrality"]), record.details["tokens"]
    weights, even = layers[first - 1 : last].mean(0), 100 / len(tokens)
    bars = {"x": weights.round(2), "y": np.arange(len(tokens)), "bars": True, "colour": theme.BLUE}
    rule = {"x": [round(even, 2)] * 2, "y": [-0.5, len(tokens) - 0.5], "line": 1.5}
    plot = {
        "alt": "A bar for each token's pooling weight.",
        "x": {"title": "pooling weight (%)", "range": [0, layers.max()]},
        "y": {"names": tokens},
        "series": [
            {**bars, "notes": [f"{weight:.1f} %" for weight in weights]},
            {**rule, "colour": theme.GREEN, "dashed": True},
        ],
        "height": 50 + 22 * len(tokens),
    }
    span = f"layers {first}–{last}" if first < last else f"layer {first}"
    return sentence(
        f"In {span}, the most central token is “{tokens[weights.argmax()]}”, with {weights.max():.0f} % "
        f"of the weight. Mean pooling, the dashed line, gives every token {even:.0f} %.",
        plot,
    )


# %% tags=["hide-input"]
records = texts.records()
quoted = [" and ".join(f"“{text}”" for text in r.spec.settings["text"]) for r in records]
usual, depth = records[0].details["layers"], len(records[0].details["centrality"])
numbers = {layer: str(layer) for layer in range(1, depth + 1)}
controls = [
    Control("Text", dict(enumerate(quoted))),
    Control("From layer", numbers, slider=True, start=usual[0]),
    Control("To layer", numbers, slider=True, start=usual[-1]),
]
Explorer.of("Token centrality", controls, lambda text, *ends: view(records[text], *ends))

# %% [markdown]
# ## Rerun it
#
# ```bash
# gnan run explore_attention                  # this page, in seconds
# gnan run explore_attention -p graphs cora   # downloads Cora, for its edges and labels
# ```

# %% tags=["hide-input"]
say(provenance([*models.records(), *texts.records()]))
