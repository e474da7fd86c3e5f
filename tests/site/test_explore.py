import json
import re

import pytest
import torch

from gnan_lib.datasets.node import load_graph, simple_edges
from gnan_lib.datasets.table import NODE_SETS
from gnan_lib.site.explore import Control, Explorer, sentence
from gnan_lib.study.execute import execute
from gnan_lib.study.experiments.explorer import attention_explorer
from gnan_lib.study.results import Results
from gnan_lib.study.store import Store


def test_text_stays_text():
    text = "</script><!--<marquee>"
    html = Explorer.of(text, [Control(text, {0: text})], lambda _: sentence(text))._repr_html_()
    assert [html.count(part) for part in ("</script>", "<!--", "<marquee>")] == [1, 0, 0]
    content = json.loads(re.search(r"storedView, (.*)\);}\)", html)[1])
    assert content["controls"][0]["options"] == [[0, text]]
    assert "<marquee>" not in content["views"]["0"]["html"]


@pytest.mark.parametrize("graph", ["texas", "wisconsin", "citeseer"])
def test_a_recorded_structure_is_the_whole_graph(graph, needs_data):
    needs_data(NODE_SETS[graph].source.folder)
    (record,) = Results.read(attention_explorer(), Store()).records(graph, "structure")
    data, links = load_graph(graph), record.details["links"]
    edges = torch.tensor([(u, v) for u, targets in enumerate(links) for v in targets]).T
    assert torch.equal(simple_edges(edges, len(links)), data.edge_index)
    assert record.details["labels"] == data.y.tolist()
    assert execute(record.spec, "cpu").details == record.details
