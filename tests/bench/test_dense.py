import pytest
import torch

from gnan_lib import GNAN, TwoHopGNAN
from gnan_lib.bench.dense import DenseGNAN, PlainGAT, SparseGAT, SparseTwoHop
from gnan_lib.datasets.generated import block_model
from gnan_lib.spectral.gather import SparseRows


@pytest.mark.parametrize("rule", [{"k": 4}, {"threshold": 1e-4}, {"threshold": 50}])
def test_the_benchmarks_dense_rival_computes_the_same_function(rule):
    data, model = block_model(60), GNAN(16, 5, 2, order=6, **rule).double()
    x, dense = data.x.double(), DenseGNAN(model, data.edge_index, 60)
    torch.testing.assert_close(dense(x, data.edge_index), model(x, data.edge_index))


def test_the_plain_sparse_rival_computes_the_two_hop_models_function():
    data, model = block_model(60), TwoHopGNAN(16, 5, 2, heads=6).double()
    x = data.x.relu().double()
    rival = SparseTwoHop(model, SparseRows.of(x), data.edge_index)
    torch.testing.assert_close(rival(x, data.edge_index), model(x, data.edge_index))


def test_the_sparse_gat_computes_the_plain_ones_function():
    data = block_model(60)
    x, rivals = data.x.relu(), []
    for make in (lambda: PlainGAT(16, 2), lambda: SparseGAT(x, 2)):
        torch.manual_seed(0)
        rivals.append(make().eval())
    torch.testing.assert_close(*(rival(x, data.edge_index) for rival in rivals))
