"""The workbench's picture. A colour is a method in every panel; heads are its shades."""

from collections.abc import Sequence
from textwrap import fill
from typing import Any

import networkx as nx
import numpy as np
import seaborn as sns
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from gnan_lib.nn.gnan import GNAN
from gnan_lib.nn.plus import GNANPlus
from gnan_lib.nn.two_hop import TwoHopGNAN
from gnan_lib.site import spectra, theme
from gnan_lib.site.workbench_training import Run
from gnan_lib.spectral.filters import walk_coefficients

MOST_DRAWN = 300
_SHAPES = "os^DvPX<>"


@torch.no_grad()
def first_layer(run: Run, node: int) -> tuple[np.ndarray, np.ndarray] | None:
    """Each head's Chebyshev coefficients, and its share of a node's attention for every node."""
    assert run.problem
    model, graph = run.model, (run.problem.edge_index, run.problem.nodes)
    row = torch.tensor([node], device=graph[0].device)
    powers, weights = walk_coefficients(2), run.problem.edge_weight
    if isinstance(model, GNAN):
        series = model.layers[0].coefficients()
        matrix = (
            model.layers[0].attention(*graph, rows=row, edge_weight=weights).index_select(1, row)
        )
    elif isinstance(model, GNANPlus):
        series = powers[[1, 1] if model.reading.directed else [1, 2]] * model.gains[2:4, None].cpu()
        matrix = model.head_weights(*graph, row, weights)
    elif isinstance(model, TwoHopGNAN):
        series = model.mix(model.first).T.cpu().float() @ powers
        matrix = model.attend(run.problem.listed_edges, graph[1])[0].matrix().index_select(1, row)
    else:
        return None
    sizes = matrix.to_dense()[:, 0]
    return series.cpu().numpy(), (sizes / sizes.sum(1, keepdim=True)).nan_to_num().cpu().numpy()


def _curves(axes: Sequence[Axes], runs: Sequence[Run], shown: Run) -> None:
    for run in runs:
        if run.history and (run.graph, run.shape) == (shown.graph, shown.shape):
            style: dict[str, Any] = {
                "color": theme.colour(run.method),
                "linewidth": 2 if run is shown else 0.8,
            }
            for ax, values in zip(axes, (np.array(run.history) * [1, 100]).T, strict=True):
                ax.plot(np.arange(len(values)) + 1, values, **style)
                end = len(values), values[-1]
                ax.annotate(f" {run.number}", end, color=style["color"], weight="bold", va="center")
    axes[0].set(title="Validation loss", xlabel="epoch", ylabel="cross-entropy")
    kind = "balanced accuracy" if shown.shape.get("balance") else "accuracy"
    axes[1].set(title="Validation accuracy", xlabel="epoch", ylabel=f"{kind} (%)")


def _ego_map(ax: Axes, run: Run, graph: nx.Graph, hops: dict[int, int], paid: np.ndarray) -> str:
    """Draws the nodes within two hops of the first of ``hops``, and says what it leaves out."""
    assert run.problem
    near = [other for other, far in hops.items() if far <= 2]
    drawn, centre = near[:MOST_DRAWN], near[0]
    rings = [ring for far in range(3) if (ring := [u for u in drawn if hops[u] == far])]
    places = nx.shell_layout(graph.subgraph(drawn), rings, rotate=0)
    nx.draw_networkx_edges(graph.subgraph(drawn), places, ax=ax, edge_color="#C9CED4", width=0.5)
    labels, others = run.problem.labels.cpu().numpy(), paid.sum() - paid[centre]
    sizes = 16 + 300 * paid / (others or 1)
    sizes[centre] = 130
    for index, label in enumerate(np.unique(labels[drawn])):
        shape = _SHAPES[label % len(_SHAPES)]
        members = [u for u in drawn if labels[u] == label]
        style: dict[str, Any] = {"marker": shape, "edgecolors": theme.GREY, "linewidths": 0.6}
        fills = [theme.colour(run.method) if paid[u] else "white" for u in members]
        x, y = np.array([places[u] for u in members]).T
        ax.scatter(x, y, sizes[members], fills, **style)
        if index < len(_SHAPES):
            ax.scatter([], [], 25, "white", label=_class_name(run, label)[:20], **style)
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, 0.02), ncols=3, columnspacing=0.5)
    ax.set_axis_off()
    words = f" Only {MOST_DRAWN} of {len(near)} nodes are drawn." if near != drawn else ""
    if len(outside := np.setdiff1d(paid.nonzero()[0], drawn)):
        share = 100 * paid[outside].sum()
        words += f" Attended nodes outside the picture: {len(outside)}, with {share:.2g} %."
    return words


def _class_name(run: Run, label: int) -> str:
    if label < 0:
        return "no label"
    return f"class {run.source.classes[label] if run.source else label}"


def _node_panels(axes: dict[str, Axes], run: Run, name: str) -> str:
    assert run.problem
    assert run.logits is not None
    ids = [str(each) for each in (run.source.ids if run.source else range(run.problem.nodes))]
    if name and name not in ids:
        return f"This graph has no node {name!r}. Its nodes run from {ids[0]!r} to {ids[-1]!r}."
    node, graph = ids.index(name) if name else 0, nx.empty_graph(len(ids))
    graph.add_edges_from(run.problem.edge_index.T.tolist())
    hops = nx.single_source_shortest_path_length(graph, node, 3)
    classes = run.problem.labels[node], run.logits[node].argmax()
    given, predicted = (_class_name(run, int(each)) for each in classes)
    words, paid = f"Node {ids[node]} has {given}, and is predicted {predicted}.", np.zeros(len(ids))
    if layer := first_layer(run, node):
        series, weights = layer
        shades = sns.light_palette(theme.colour(run.method), len(series) + 2).as_hex()[:1:-1]
        distances = np.array([hops.get(other, 4) for other in graph])
        spectra.filters(axes["filters"], series, shades)
        spectra.hop_bars(axes["hops"], weights @ np.eye(5)[distances], colours=shades)
        axes["filters"].set_title("Filters, a shade a head")
        axes["hops"].set_title("The node's attention, by head")
        paid = weights.mean(0)
        most = (f"{ids[u]} ({100 * paid[u]:.3g} %)" for u in np.argsort(-paid)[:8] if paid[u])
        words += f" Over the first layer's heads, it attends most to: {', '.join(most) or 'none'}."
    else:
        words += f" {theme.title(run.method)} has no spectral attention to draw."
    axes["ego"].set_title(f"Two hops round node {ids[node][:20]}")
    return words + _ego_map(axes["ego"], run, graph, hops, paid)


def picture(runs: Sequence[Run], shown: Run, node: str) -> tuple[Figure, str]:
    """The curves of the runs on ``shown``'s graph and split, then one node, also in words."""
    figure = Figure((theme.WIDTH, 6.4))
    figure.set_layout_engine("none")  # Fixed margins draw faster.
    margins = {"left": 0.09, "right": 0.97, "bottom": 0.09, "top": 0.88}
    axes = figure.subplot_mosaic(
        [["loss", "accuracy"], ["ego", "filters"], ["ego", "hops"]],
        gridspec_kw={**margins, "hspace": 0.75, "wspace": 0.28, "height_ratios": [1.4, 1, 1]},
    )
    figure.suptitle(fill(f"Run {shown.number}: {shown.name}", 90), x=0.02, ha="left", size=10)
    _curves([axes["loss"], axes["accuracy"]], runs, shown)
    usable = shown.history and not shown.state.startswith("failed")
    words = _node_panels(axes, shown, node) if usable else ""
    for name in ("ego", "filters", "hops"):
        axes[name].set_visible(axes[name].has_data())
    for text in figure.findobj(Text):  # A $ in the reader's ids or classes is not mathematics.
        text.set_parse_math(False)
    return figure, words
