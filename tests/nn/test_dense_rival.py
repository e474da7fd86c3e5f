import pytest
import torch

from gnan_lib import GNAN
from gnan_lib.bench.dense import DenseGNAN
from gnan_lib.datasets.generated import block_model


@pytest.mark.parametrize("rule", [{"k": 4}, {"threshold": 1e-4}, {"threshold": 50}])
def test_the_benchmarks_dense_rival_computes_the_same_function(rule):
    data, model = block_model(60), GNAN(16, 5, 2, order=6, **rule).double()
    x, dense = data.x.double(), DenseGNAN(model, data.edge_index, 60)
    torch.testing.assert_close(dense(x, data.edge_index), model(x, data.edge_index))
