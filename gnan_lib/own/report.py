"""The report on a reader's own graph: one HTML file that needs nothing else."""

from html import escape
from importlib.util import find_spec

import torch
from torch import Tensor

from gnan_lib.nn.gnan import GNAN
from gnan_lib.nn.plus import GNANPlus
from gnan_lib.own.comparison import Comparison, fitting_threads, title
from gnan_lib.own.tables import as_html
from gnan_lib.site.markup import document
from gnan_lib.training.fit import Fitted
from gnan_lib.training.node import describe_layers

SHOWN = 20


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def graph_section(comparison: Comparison) -> str:
    """The inputs, the graph's size and homophily, and each class's share of both."""
    graph, lines = comparison.fitted.graph, comparison.describe()
    if graph.files:
        edges, nodes = (path.name for path in graph.files)
        label = graph.reading["label"]
        lines.insert(0, f"The edges are from {edges}, and the nodes from {nodes}. Label: {label}.")
    homophily, rows = graph.homophily(), []
    for index, name in enumerate(graph.classes):
        if (members := graph.y == index).any():
            beta = homophily[members].nanmean()
            shown = "–" if beta.isnan() else f"{beta:.2f}"
            rows.append({"class": str(name), "nodes": str(int(members.sum())), "homophily": shown})
    items = "".join(f"<li>{escape(line)}</li>" for line in lines)
    return f"<ul>{items}</ul>{as_html('classes', rows, 'The labelled nodes.')}"


def scores_section(comparison: Comparison) -> str:
    """The verdict, the methods side by side, and what the kept model confuses."""
    fitted, (_, word) = comparison.fitted, comparison.judged_on
    caption = (
        "Percent: mean ± standard deviation over runs. Every method gets the same splits. "
        "Guessing always names the largest class."
    )
    confusion = (
        f"Recall and confusion matrix of the kept model, {title(fitted.method)}'s best run on "
        f"validation. A row shows what it took that class's {word} nodes for."
    )
    return (
        _paragraph(comparison.verdict())
        + as_html("scores", comparison.table(), caption)
        + as_html("confusion", comparison.confusion(), confusion)
    )


@torch.no_grad()
def _shares(fitted: Fitted, nodes: Tensor) -> Tensor:
    """``[nodes, N]``: how these nodes divide their first layer's attention, over all heads."""
    model, graph = fitted.model, (fitted.problem.edge_index, fitted.problem.nodes)
    rows, weights = nodes.to(graph[0].device), fitted.problem.edge_weight
    if isinstance(model, GNANPlus):
        sizes = model.head_weights(*graph, rows, weights).cpu().sum(0)
    else:
        assert isinstance(model, GNAN)
        matrix = model.layers[0].attention(*graph, rows=rows, edge_weight=weights)
        sizes = matrix.cpu().index_select(1, nodes).to_dense().sum(0)
    return sizes / sizes.sum(1, keepdim=True).clamp(min=1e-30)


def attended(shares: Tensor, names: list[str]) -> str:
    """The three or so largest shares. Nodes with equal ones are named all, or counted."""
    parts, rest = list[str](), shares.clone()
    while len(parts) < 3 and (top := rest.max()) > 0:
        tied = (rest >= top * (1 - 1e-4)).nonzero().flatten().tolist()
        total, rest[tied] = rest[tied].sum(), 0
        if len(tied) <= 3 and top >= 0.005:
            parts += [f"{names[node]} ({top:.0%})" for node in tied]
        elif len(tied) > 3 and total >= 0.005:
            parts.append(f"{len(tied):,} nodes equally ({total:.0%} in all)")
        else:
            break
    return ", ".join(parts) or ("many nodes, thinly" if shares.any() else "no other node")


def predictions_section(comparison: Comparison) -> str:
    """How many nodes go to each class, and the first few without a label, or else held out."""
    fitted, (part, word) = comparison.fitted, comparison.judged_on
    kind, group = "nodes without a label", (fitted.graph.y < 0).nonzero().flatten()
    if not len(group):
        kind, group = f"{word} nodes", getattr(fitted.problem, part).cpu()
    predicted, names = fitted.predictions, [*map(str, fitted.graph.ids)]
    counts = [
        {
            "prediction": str(name),
            kind: str(int((predicted[group] == index).sum())),
            "all nodes": str(int((predicted == index).sum())),
        }
        for index, name in enumerate(fitted.classes)
    ]
    nodes = group[:SHOWN].tolist()
    rows = [
        {
            "id": names[node],
            "prediction": str(fitted.classes[int(predicted[node])]),
            "confidence": f"{fitted.probabilities[node].max():.0%}",
        }
        for node in nodes
    ]
    if isinstance(fitted.model, GNAN | GNANPlus):
        for row, node, shares in zip(rows, nodes, _shares(fitted, group[:SHOWN]), strict=True):
            row["attends most to"] = attended(shares, [*names[:node], "itself", *names[node + 1 :]])
    share = f"The first {SHOWN} of {len(group):,}" if len(group) > SHOWN else "All"
    by_class = as_html("counts", counts, "Predictions by class.")
    return by_class + as_html("first-predictions", rows, f"{share} {kind}.")


def _gains(model: GNANPlus) -> str:
    itself, shape, first, second = (f"{gain:.2f}" for gain in model.gains[:4].tolist())
    directed, weighted, power, smoothing = model.reading
    heads = ("sources", "targets") if directed else ("neighbours", "neighbours' neighbours")
    return _paragraph(
        f"In GNAN+, the training labels gave a gain of {itself} to a node's own features, {shape} "
        f"to the shape of the graph around it, {first} to its {heads[0]} and {second} to its "
        f"{heads[1]}. A gain near 0 says that they showed no link."
        + f" Neighbours tend to agree, so they smooth its scores by {smoothing:.0%}."
        * bool(smoothing)
        + f" Edge weights are raised to the power {power:g}." * weighted
    )


def attention_section(comparison: Comparison) -> str:
    """GNAN+'s gains; and the filters and reach of attention, in the kept or the best GNAN."""
    runs = comparison.fitted, *map(comparison.best_runs.__getitem__, comparison.ranking)
    gains = next((_gains(run.model) for run in runs if isinstance(run.model, GNANPlus)), "")
    for fitted in runs:
        if isinstance(fitted.model, GNAN):
            break
    else:
        return gains or _paragraph("None of these methods has spectral filters to show.")
    role = "the kept model" if fitted is comparison.fitted else "which was not kept"
    opening = gains + _paragraph(f"This is {title(fitted.method)}, {role}.")
    layers = describe_layers(fitted.model, fitted.problem)
    own, near = torch.tensor(layers[0]["by_hop"]).mean(0)[:2].tolist()
    text = _paragraph(
        f"In the first layer, a node pays {own:.0%} of its attention to itself, {near:.0%} to its "
        f"neighbours and {abs(1 - own - near):.0%} to other nodes, on average."
    )
    if not (find_spec("matplotlib") and find_spec("seaborn")):
        advice = "For the figure: pip install matplotlib seaborn, and run again."
        return opening + text + _paragraph(advice)
    from gnan_lib.own.figure import layers_figure

    return opening + layers_figure(layers) + text


def page(comparison: Comparison) -> str:
    """The whole report, to be saved beside ``predictions.csv``."""
    link = '<p><a href="predictions.csv">predictions.csv</a> has every node.</p>'
    settings = {
        title(method): ", ".join(f"{name} {value}" for name, value in fitted.settings.items())
        for method, fitted in comparison.best_runs.items()
    }
    with fitting_threads(comparison.fitted.graph):
        sections = {
            "The graph": graph_section(comparison),
            "Scores": scores_section(comparison),
            "Predictions": link + predictions_section(comparison),
            "Filters and attention": attention_section(comparison),
            "Settings": "".join(_paragraph(f"{name}: {own}.") for name, own in settings.items()),
        }
    body = "\n".join(f"<h2>{heading}</h2>\n{html}" for heading, html in sections.items())
    return document(f"{title(comparison.fitted.method)} on your graph", body)
