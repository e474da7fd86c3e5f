import numpy as np
import pytest

from gnan_lib.site import node_findings, spectra
from gnan_lib.study.experiments import gnan
from gnan_lib.study.results import Results
from gnan_lib.study.store import Record


def on_texas(scores, details=None):
    """Results with these test accuracies by method, a run each."""
    cells = gnan.node_classification(graphs="texas", methods=list(scores), runs=1)
    by_cell = {
        ("texas", c.method): [Record(c.runs[0], {"test_accuracy": scores[c.method]}, 1, {}, {})]
        for c in cells
    }
    for (record,) in by_cell.values():
        record.details.update(details or {})
    return Results(cells, by_cell)


def test_hops_from_four_on_share_a_bin():
    assert spectra.pooled_hops([[1, 2, 3, 4, 5, 6]]).tolist() == [[1, 2, 3, 4, 11]]
    assert spectra.pooled_hops([[1, 2]]).tolist() == [[1, 2, 0, 0, 0]]


def test_findings_follow_the_records():
    behind, ahead = (on_texas({"mlp": 0.7, "gnan-k": score}) for score in (0.5, 0.83))
    assert node_findings.paper_gaps(behind).gap[0] == pytest.approx(70 - 79.2)
    assert "**0 of 1** cells" in node_findings.agreement(behind)
    assert "**1 of 1** cells" in node_findings.agreement(ahead)


def test_attention_is_averaged_over_heads():
    layer = {"by_hop": [[1, 0], [0.6, 0.2]], "uniform": [0, 0.2]}
    shares = node_findings.attention_shares(on_texas({"gnan-k": 0.8}, {"layers": [layer]}))
    np.testing.assert_allclose(shares.loc["texas", "gnan-k", 1], [80, 10, 0, 0, 0, 10])
