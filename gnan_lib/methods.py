"""One row a method, for nodes, graphs and text. Reading the rows imports no model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Settings = dict[str, Any]

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = PALETTE = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#E69F00",
    "#CC79A7",
    "#56B4E9",
)
INK, GREY = "#22272E", "#8B949E"


@dataclass(frozen=True)
class Method:
    """A node classifier, a graph pooling or a text pooling.

    Attributes:
        constructor: As ``module:name``.
        given: What a node classifier's constructor takes before its settings: the numbers of
            features and classes, the features, edges and number of classes, or the ``Problem``.
        defaults: Its settings, unless an experiment or a caller changes them.
        optional: Settings that it takes without needing them, each with a typical value. With
            ``directed`` or ``weighted`` among them, it can read that much more of an edge.
        space: What a search chooses from: a list of options, or a function of the range that
            all methods share for that setting.
        held: What a search leaves alone.
        revision: Raise it when a change to the code alters the method's results.
        any_graph: Whether ``fit`` offers it.
        uses_edges: Whether the network round a graph pooling is shown the edges.
    """

    name: str
    title: str
    constructor: str
    colour: str = GREY
    given: Literal["shape", "graph", "problem"] = "shape"
    defaults: Mapping[str, Any] = field(default_factory=dict)
    optional: Mapping[str, Any] = field(default_factory=dict)
    space: Mapping[str, Any] = field(default_factory=dict)
    held: Mapping[str, Any] = field(default_factory=dict)
    revision: int = 1
    any_graph: bool = True
    uses_edges: bool = True


def _by_name(*rows: Method) -> dict[str, Method]:
    return {row.name: row for row in rows}


def _shared(*names: str) -> Settings:
    return dict.fromkeys(names, lambda options: options)


_ADAM = {"lr": 0.01, "weight_decay": 5e-4}
_BASE = {"hidden": 16, "dropout": 0.5, **_ADAM}
_GNAN = {**_BASE, "heads": 4, "hidden": 32, "order": 16, "dropout": 0.2}
_BASIC = _shared("lr", "weight_decay", "dropout", "hidden")
_DEEP = _BASIC | _shared("input_dropout", "layers", "norm")
_STACK = _DEEP | _shared("residual")
_WEIGHTS = {"weighted": True}
_EDGES = {"directed": True, **_WEIGHTS}
_WAVELETS = {
    **_BASIC,
    "hidden": lambda widths: [width // 2 for width in widths],  # The width is a head's.
    "heads": [1, 2, 4, 8],
    "order": [2, 4, 8, 16],
}
_TELEPORT = {"teleport": [0.1, 0.2, 0.5, 0.9]}
THRESHOLD = 1e-6

NODE_METHODS = _by_name(
    Method("gcn", "GCN", "gnan_lib.nn.baselines:gcn", ORANGE, defaults=_BASE),
    Method(
        "chebyshev",
        "Chebyshev",
        "gnan_lib.nn.baselines:chebyshev",
        defaults=_BASE | {"terms": 3},
        space=_BASIC | {"terms": [1, 2, 3, 4]},
    ),
    Method(
        "arma",
        "ARMA",
        "gnan_lib.nn.baselines:arma",
        defaults=_BASE | {"stacks": 2, "skip_dropout": 0.75},
    ),
    Method(
        "gat",
        "GAT",
        "gnan_lib.nn.baselines:gat",
        PURPLE,
        defaults=_BASE | {"hidden": 8, "heads": 8, "output_heads": 1, "dropout": 0.6, "lr": 0.005},
    ),
    Method("sgc", "SGC", "gnan_lib.nn.baselines:SGC", defaults={"hops": 3, **_ADAM, "lr": 0.1}),
    Method("graphsage", "GraphSAGE", "gnan_lib.nn.baselines:graphsage", defaults=_BASE),
    Method(
        "appnp",
        "APPNP",
        "gnan_lib.nn.baselines:appnp",
        defaults=_BASE | {"hidden": 64, "hops": 10, "teleport": 0.1},
        space=_BASIC | _TELEPORT | {"hops": [2, 5, 10]},
    ),
    Method(
        "fastgcn",
        "FastGCN",
        "gnan_lib.nn.sampled:FastGCN",
        given="graph",
        defaults={"hidden": 16, **_ADAM, "samples": 400, "batch": 1024},
    ),
    Method(
        "asgcn",
        "ASGCN",
        "gnan_lib.nn.sampled:ASGCN",
        given="graph",
        defaults={"hidden": 16, **_ADAM, "samples": 128, "batch": 256, "penalty": 0.5, "lr": 0.001},
    ),
    Method(
        "geom-gcn",
        "Geom-GCN",
        "gnan_lib.training.problem:geom_gcn",
        given="problem",
        defaults=_BASE | {"lr": 0.05, "weight_decay": 5e-6, "embedding": "MDS"},
        optional={"neighbourhood": "both"},
        any_graph=False,  # It needs published embeddings.
    ),
    Method("mlp", "MLP", "gnan_lib.nn.baselines:mlp", GREEN, defaults=_BASE | {"hidden": 64}),
    Method(
        "gnan-t",
        "GNAN-T",
        "gnan_lib.training.problem:gnan",
        VERMILION,
        given="problem",
        defaults=_GNAN | {"threshold": THRESHOLD},
        optional={"layers": 2, **_WEIGHTS},
        revision=3,
    ),
    Method(
        "gnan-k",
        "GNAN-K",
        "gnan_lib.training.problem:gnan",
        BLUE,
        given="problem",
        defaults=_GNAN | {"k": 10},
        optional={"layers": 2, "candidates": 64, **_WEIGHTS},
        space=_WAVELETS | {"k": [3, 6, 10, 15, 20]},
        revision=3,
    ),
    Method(
        "gnan-2hop",
        "Two-hop GNAN",
        "gnan_lib.training.problem:two_hop",
        SKY,
        given="problem",
        defaults=_GNAN | {"dropout": 0.3},
        optional={"scaled": True, "undirected": False, "threshold": 0.0, "attention_dropout": 0.3},
        space=_WAVELETS,
        held={"undirected": True},
        any_graph=False,
    ),
    Method(
        "gnan-plus",
        "GNAN+",
        "gnan_lib.training.problem:gnan_plus",
        INK,
        given="problem",
        defaults={
            "hidden": 64,
            "layers": 2,
            "order": 4,
            "dropout": 0.5,
            "input_dropout": 0.5,
            "norm": "none",
            "evenness": 1.0,
            "structure": 1.0,
            "lr": 0.02,
            "weight_decay": 1e-3,
            "keep": "score",
            "row_norm": 2,
        },
        optional=_EDGES,
        space=_DEEP | {"evenness": [0, 1], "structure": [1, 3]},  # It always has residuals.
        revision=3,
    ),
    Method(
        "deep-gcn",
        "GCN",
        "gnan_lib.nn.deep:deep_gcn",
        ORANGE,
        defaults={
            **_BASE,
            "hidden": 64,
            "layers": 3,
            "input_dropout": 0.2,
            "norm": "layer",
            "residual": True,
            "keep": "score",
            "row_norm": 2,
        },
        optional=_EDGES,
        space=_STACK,
    ),
    # These have no defaults: a search gives them their settings.
    Method("deep-mlp", "MLP", "gnan_lib.nn.deep:deep_mlp", GREEN, space=_STACK, any_graph=False),
    Method(
        "deep-graphsage",
        "GraphSAGE",
        "gnan_lib.nn.deep:deep_graphsage",
        space=_STACK,
        any_graph=False,
    ),
    Method(
        "gpr-gnn",
        "GPR-GNN",
        "gnan_lib.nn.deep:gpr_gnn",
        space=_BASIC | _TELEPORT | {"propagation_dropout": [0, 0.5, 0.7]},
        held={"hops": 10},
        any_graph=False,
    ),
)


def _pooling(name: str, title: str, layer: str, colour: str = GREY, **options: Any) -> Method:
    options = {"revision": 2, **options}
    return Method(name, title, f"gnan_lib.nn.graph_pooling:{layer}", colour, **options)


GRAPH_METHODS = _by_name(
    _pooling("gpool", "gPool", "ProjectionPooling", ORANGE),
    _pooling("sagpool", "SAGPool", "ConvolutionPooling", GREEN),
    _pooling("self-attention", "Self-Attention", "SelfAttentionPooling", BLUE),
    _pooling(
        "iterative-self-attention",
        "Iterative",
        "SelfAttentionPooling",
        PURPLE,
        defaults={"iterations": 2},
    ),
    _pooling("offset", "Z + 1", "ProjectionPooling", defaults={"offset": 1.0}),
    _pooling("uniform", "Uniform attention", "UniformAttentionPooling"),
    _pooling("random", "Random nodes", "RandomPooling"),
    _pooling("no-edges", "No edges", "SelfAttentionPooling", uses_edges=False),
)

_CLASSIFIER = "gnan_lib.nn.text_pooling:PooledClassifier"
_LAST_FOUR = {"last_layers": 4}
TEXT_METHODS = _by_name(
    Method("cls", "CLS", _CLASSIFIER),
    Method("mean", "Mean", _CLASSIFIER, GREEN),
    Method("max", "Max", _CLASSIFIER, ORANGE),
    Method("self-attention", "Self-Attention", _CLASSIFIER, BLUE, defaults=_LAST_FOUR),
    Method(
        "self-attention-sum",
        "Self-Attention, literal sum",
        _CLASSIFIER,
        PURPLE,
        defaults=_LAST_FOUR,
    ),
)


def fit_defaults() -> dict[str, Settings]:
    """The methods that ``fit`` offers, and what it trains each with."""
    return {
        name: {**row.defaults, "max_epochs": 2000, "patience": 100}
        for name, row in NODE_METHODS.items()
        if row.any_graph
    }
