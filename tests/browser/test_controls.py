"""The explorers respond to keys and clicks, keep their state, and compute what the library does."""

import csv
import math
import random
import runpy
import statistics
from urllib.parse import unquote, urlencode

import networkx as nx
import oracle
import pytest
import torch

from gnan_lib import paths
from gnan_lib.nn.gnan import GNANConv
from gnan_lib.site import changes
from gnan_lib.site.explore import Explorer
from gnan_lib.spectral.filters import BumpFilter
from gnan_lib.spectral.two_hop import Pairs, TwoHopAttention
from gnan_lib.study.experiments.authors import authors_figures
from gnan_lib.study.experiments.explorer import attention_explorer
from gnan_lib.study.experiments.gnan import node_classification
from gnan_lib.study.results import Results
from gnan_lib.study.store import Store

pytestmark = pytest.mark.browser

ATTENTION, FILTER, RESULTS = (
    f"notebooks/explore_{name}.html" for name in ("attention", "filter", "results")
)
STORE = Store(paths.PUBLISHED)
SHOWN = (
    "root => [...root.querySelectorAll('.explorer-plots, .explorer-text')].map(p => p.innerHTML)"
)
# Sets controls by their labels, to a value as it is shown, and gives the CSV link's address.
SET = """(root, values) => {
  for (const [label, value] of Object.entries(values)) {
    const input = root.querySelector(`[aria-label="${label}"]`);
    const move = (to) => { input.value = to; input.dispatchEvent(new Event("input")); };
    if (input.options) move([...input.options].findIndex(({ text }) => text.startsWith(value)));
    else if (input.type === "number") move(value);
    else {
      let [low, high] = [0, +input.max];
      while (+input.ariaValueText !== value) {
        if (low > high) throw new Error(`${label} has no ${value}`);
        move((low + high) >> 1);
        if (+input.ariaValueText < value) low = +input.value + 1; else high = +input.value - 1;
      }
    }
  }
  return root.querySelector("a[download]")?.href ?? ",";
}"""


def rows_after(explorer, values=None):
    address = explorer.evaluate(SET, values or {})
    return list(csv.DictReader(unquote(address.split(",", 1)[1]).splitlines()))


def weights_after(explorer, nodes, values=None):
    weights = torch.zeros(nodes, dtype=torch.float64)
    for row in rows_after(explorer, values):
        weights[int(row["node"])] = float(row["attention"])
    return weights


def test_every_control_changes_its_figure_from_the_keyboard(site, visit, explorer_page):
    page = visit(site / explorer_page)
    for explorer in page.locator(".explorer").all():
        for control in explorer.locator("label:visible :is(input, select)").all():
            label, start = control.get_attribute("aria-label"), control.input_value()
            before = explorer.evaluate(SHOWN)
            keys = ["ArrowDown", "ArrowUp"]
            if bool(control.get_attribute("type")) == (start == "0"):
                keys.reverse()
            control.press(keys[0])
            assert control.input_value() != start, label
            assert explorer.evaluate(SHOWN) != before, label
            assert "NaN" not in "".join(explorer.evaluate(SHOWN)), label
            control.press(keys[1])
            assert explorer.evaluate(SHOWN) == before, label
    assert page.problems == []


def test_going_back_or_opening_the_address_restores_controls_and_views(site, visit, explorer_page):
    page = visit(site / explorer_page)

    def state():
        inputs = page.locator(".explorer label:visible :is(input, select)")
        views = [explorer.evaluate(SHOWN) for explorer in page.locator(".explorer").all()]
        return inputs.evaluate_all("all => all.map(input => input.value)"), views

    opening = state()
    for explorer in page.locator(".explorer").all():
        for control in explorer.locator("label:visible :is(input, select)").all():
            if control.is_visible():
                control.press("ArrowUp" if control.get_attribute("type") else "ArrowDown")
    moved, address = state(), page.url
    assert moved != opening
    page.locator("article a.reference.internal").first.click()
    page.go_back()
    assert state() == moved
    page.goto(address.split("?")[0])
    assert state() == opening
    page.goto(address)
    assert state() == moved


def test_an_address_with_impossible_values_opens_at_the_start(site, visit):
    opening = visit(site / ATTENTION).locator(".explorer").first.evaluate(SHOWN)
    query = {"attention.graph": "<b>mars", "attention.node": 99999, "attention.head": "9.9"}
    page = visit(site / ATTENTION, f"?{urlencode(query)}")
    page.get_by_label("Node", exact=True).fill("-3")
    assert (page.locator(".explorer").first.evaluate(SHOWN), page.problems) == (opening, [])


def test_the_results_are_filtered_and_stand_beside_the_papers(site, visit):
    records = Results.read(node_classification(graphs="texas", methods="mlp"), STORE).records()
    scores = [100 * record.metrics["test_accuracy"] for record in records]
    mean, std = statistics.mean(scores), statistics.stdev(scores)
    explorer = visit(site / RESULTS).locator(".explorer").first
    assert {row["dataset"] for row in rows_after(explorer, {"Data set": "Texas"})} == {"texas"}
    (row,) = rows_after(explorer, {"Method": "MLP"})
    numbers = [float(row[name]) for name in ("mean", "std", "n", "paper", "paper_std")]
    assert numbers == pytest.approx([mean, std, 10, 79.2, 6.1], abs=1e-3)
    ours, paper = f"{mean:.1f} ± {std:.1f} 10", "79.2 ± 6.1"
    assert explorer.locator("td").inner_text() == f"{ours}\n{paper}"
    spreads = explorer.locator(".stroke").evaluate_all("all => all.map(s => s.getBBox().width)")
    assert spreads[0] / spreads[1] == pytest.approx(std / 6.1, rel=1e-3)
    for shown, text in {"The paper's": paper, "Ours minus": f"{mean - 79.2:+.1f}"}.items():
        rows_after(explorer, {"Show": shown})
        assert explorer.locator("td").inner_text() == text.replace("-", "−")
    assert rows_after(explorer, {"Table": "Table 3"})[0]["metric"] == "macro-f1"
    assert explorer.locator("a[download]").get_attribute("download").endswith("gnan-3.csv")


def test_the_playground_computes_what_the_layer_does(site, visit):
    explorer = visit(site / FILTER).locator(".explorer")
    chapter, draw = runpy.run_path(paths.NOTEBOOKS / "explore_filter.py"), random.Random(0)
    changes.stop()
    count = len(chapter["graph"])
    drawn = [
        (draw.randint(0, 40) / 20, draw.randint(2, 40) / 20, draw.randint(1, 20) / 2, k, node)
        for k, node in zip(range(1, count, 5), draw.sample(range(count), count), strict=False)
    ]
    labels = ["Peak of g", "Width of g", "Height of g", "Nodes attended, k", "Node"]
    for values in [[0, 0.1, 0.5, 1, 0], [2, 2, 10, count, count - 1], *drawn]:
        *shape, k, node = values
        layer = GNANConv(1, 1, 1, None, k, filter=BumpFilter(*shape)).double()
        expected = layer.attention(chapter["edge_index"], count).to_dense()[0, node]
        shown = weights_after(explorer, count, dict(zip(labels, values, strict=True)))
        torch.testing.assert_close(shown, expected, atol=1e-9, rtol=0)


def library_row(record, links, layer, head, node, limit):
    edges = torch.tensor([(u, v) for u, targets in enumerate(links) for v in targets]).T
    facts, count = record.details["layers"][layer], len(links)
    if record.spec.method == "gnan-2hop":
        mix = math.sqrt(count) * torch.tensor([facts["mix"][head]], dtype=torch.float64).T
        matrix = TwoHopAttention(Pairs.of(edges, count, torch.float64), mix, limit).matrix()
    else:
        series = torch.tensor([facts["coefficients"][head]], dtype=torch.float64)
        rule = {"k" if record.spec.method == "gnan-k" else "threshold": limit}
        conv = GNANConv(1, 1, 1, series.size(1) - 1, **rule).double()
        conv.coefficients = lambda: series
        record.details.setdefault("layer", conv)  # While one lives, the graph's basis is kept.
        matrix = conv.attention(edges, count, rows=torch.tensor([node]))
    return matrix[0].index_select(0, torch.tensor([node])).to_dense()[0]


def test_the_attention_explorer_computes_what_the_library_does(site, visit):
    explorer = visit(site / ATTENTION).locator(".explorer").first
    results, draw = Results.read(attention_explorer(), STORE), random.Random(0)
    models = {
        "gnan-2hop": ("The authors'", "Threshold, t", [0, 10, 0, 0.1]),
        "gnan-k": ("GNAN-K", "Nodes attended, k", [13, 60, 3, 30, 1]),
        "gnan-t": ("GNAN-T", "Threshold, t", [1e-6, 1e-9, 1e-3, 10]),
    }
    for graph, title in {"texas": "Texas", "wisconsin": "Wisconsin", "citeseer": "Cite"}.items():
        links = results.records(graph, "structure")[0].details["links"]
        by_degree = sorted(range(len(links)), key=lambda u: len(links[u]))
        for method, (model, control, limits) in models.items():
            (record,) = results.records(graph, method)
            nodes = [
                by_degree[0],
                by_degree[-1],
                *draw.sample(by_degree, 1 if graph == "citeseer" else 3),
            ]
            for node, limit in zip(nodes, limits * 2, strict=False):
                layer = draw.randrange(2)
                head = draw.randrange(len(record.details["layers"][layer]["coefficients"]))
                values = {"Graph": title, "Model": model, "Node": node, control: limit}
                values["Head"] = f"Layer {layer + 1}, head {head + 1} "
                expected = library_row(record, links, layer, head, node, limit)
                shown = weights_after(explorer, len(links), values)
                assert (shown > 0).tolist() == (expected > 0).tolist(), values
                torch.testing.assert_close(shown, expected, atol=1e-9, rtol=1e-7, msg=str(values))


@pytest.mark.parametrize(
    ("method", "rule", "remark"),
    [("gnan-k", {"k": 4}, "tied nodes share"), ("gnan-t", {"threshold": 0.05}, "graph alike")],
)
def test_ties_dead_heads_and_other_components_go_as_in_the_oracle(
    visit, tmp_path, method, rule, remark
):
    graph = nx.disjoint_union_all([nx.star_graph(6), nx.path_graph(6), nx.empty_graph(1)])
    graph.add_edges_from([(1, 7), (3, 3)])
    edges, count = oracle.edges_of(graph), len(graph)
    wiggle = oracle.Wiggle(2).double()
    conv = GNANConv(1, 1, 5, 3, **rule).double()
    del conv.filter  # Two rich filters, then a rising, a flat and a dead one.
    conv.filter = lambda at: torch.cat([wiggle(at), 1 + at, 1 + 0 * at, 0 * at], 1)
    links = [edges[1, edges[0] == node].tolist() for node in graph]
    model = {"title": "", "method": method, "limit": conv.k or conv.threshold}
    model["layers"] = [conv.coefficients().tolist()]
    facts = {"title": "", "links": links, "labels": [0] * count, "models": {method: model}}
    html = Explorer("Made up", "trained", {"graphs": {"": facts}, "colours": ["red"]})._repr_html_()
    (tmp_path / "page.html").write_text(f'<meta charset="utf-8">{html}', encoding="utf-8")
    explorer, said = visit(tmp_path / "page.html").locator(".explorer"), ""
    for head, rows in enumerate(oracle.attention(conv, edges, count).detach(), 1):
        for node in (0, 1, 2, 9, 12, 13):
            shown = weights_after(explorer, count, {"Node": node, "Head": f"Layer 1, head {head}"})
            torch.testing.assert_close(shown, rows[node], atol=1e-9, rtol=0)
            said += explorer.get_by_role("status").inner_text()
    assert remark in said


def test_the_three_mixing_numbers_give_what_the_authors_weights_do(site, visit):
    facts = Results.read(authors_figures(), STORE).records("citeseer", "ego")[0].details
    explorer = visit(site / ATTENTION).locator(".explorer").first
    for head in (0, 10):
        shown = weights_after(explorer, 3327, {"Head": f"Layer 1, head {head + 1} "})
        assert shown[facts["nodes"]].tolist() == pytest.approx(facts["attention"][head], abs=2e-3)


def test_attended_nodes_are_listed_and_those_outside_the_picture_are_counted(site, visit):
    explorer = visit(site / ATTENTION).locator(".explorer").first
    assert "outside" not in explorer.get_by_role("status").inner_text()
    rows = rows_after(explorer, {"Hops drawn": 1})
    assert explorer.locator("tbody th").all_inner_texts() == [row["node"] for row in rows]
    drawn = explorer.locator("svg [data-node]").evaluate_all("all => all.map(g => g.dataset.node)")
    outside = [row for row in rows if row["node"] not in drawn]
    assert outside == [row for row in rows if row["hops"] == "2"] != []
    assert f"{len(outside)} of them" in explorer.get_by_role("status").inner_text()


@pytest.mark.parametrize(("name", "node"), [(FILTER, 3), (ATTENTION, 1903)])
def test_clicking_a_node_moves_the_attention_and_the_address(site, visit, name, node):
    page = visit(site / name)
    page.locator(f"svg [data-node='{node}'] .marker").click()
    page.get_by_text(f"Node {node} attends").wait_for()
    assert page.url.endswith(f".node={node}")


def test_pictures_follow_the_theme_and_the_width(site, visit):
    page = visit(site / ATTENTION, width=1300)
    inks = set()
    for theme in ("dark", "light"):
        page.evaluate("theme => document.documentElement.dataset.theme = theme", theme)
        inks.add(page.locator(".explorer text").first.evaluate("t => getComputedStyle(t).fill"))
    assert len(inks) == 2
    page.set_viewport_size({"width": 360, "height": 800})
    page.wait_for_function("() => document.querySelector('.wide > svg').clientWidth < 360")
    assert page.problems == []
