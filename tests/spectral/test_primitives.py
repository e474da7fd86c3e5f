import numpy as np
import oracle
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from gnan_lib.spectral.dropout import dropout
from gnan_lib.spectral.filters import chebyshev_coefficients, chebyshev_response
from gnan_lib.spectral.gather import SparseRows, sparse_if_faster
from gnan_lib.spectral.laplacian import dense_laplacian


def test_laplacian_of_a_triangle_with_a_loop_and_an_isolated_node():
    edge_index = torch.tensor([[0, 1, 2, 0, 0], [1, 2, 0, 0, 1]])
    laplacian = dense_laplacian(edge_index, 4)
    assert_close(laplacian, oracle.laplacian(edge_index, 4))
    assert_close(torch.linalg.eigvalsh(laplacian), torch.tensor([0, 1, 1.5, 1.5]).double())


@given(st.integers(1, 30))
def test_coefficients_are_numpys_interpolant(order):
    ours = chebyshev_coefficients(lambda frequencies: (frequencies - 0.7).abs(), order)
    theirs = np.polynomial.chebyshev.chebinterpolate(lambda t: abs(t + 0.3), order)
    assert_close(ours[0], torch.from_numpy(theirs))
    grid = torch.linspace(0, 2, 9, dtype=torch.float64)[:, None]
    expected = np.polynomial.chebyshev.chebval(grid.numpy() - 1, theirs)
    assert_close(chebyshev_response(ours, grid), torch.from_numpy(expected))


@pytest.mark.parametrize("rate", [0.1, 0.6])
def test_dropout_is_seeded_unbiased_and_uncorrelated(rate):
    x = torch.ones(2**18 + 5, requires_grad=True)
    torch.manual_seed(3)
    first, second = dropout(x, rate), dropout(x, rate)
    torch.manual_seed(3)
    assert torch.equal(dropout(x, rate), first)
    assert_close(first.unique(), torch.tensor([0, 1 / (1 - rate)]))
    assert (first == 0).float().mean() == pytest.approx(rate, abs=0.004)
    rivals = torch.stack([first, second, *(first.roll(step) for step in (1, 2, 16, 256))])
    assert rivals.corrcoef()[0, 1:].abs().max() < 0.01
    assert torch.equal(torch.autograd.grad(first.sum(), x)[0], first)


@given(rows=st.integers(1, 40), width=st.integers(128, 170), out=st.integers(1, 35))
def test_sparse_rows_multiply_and_index_like_dense_ones(rows, width, out):
    dense = torch.randn(rows, width).double() * (torch.rand(rows, width) < 0.05)
    sparse, weight = sparse_if_faster(dense), torch.randn(width, out).double().requires_grad_()
    assert isinstance(sparse, SparseRows)
    index = torch.randint(rows, (7,))
    assert torch.equal(sparse[index].to_dense(), dense[index])
    ours, theirs = sparse @ weight, dense @ weight
    assert_close(ours, theirs)
    assert_close(*(torch.autograd.grad(y.square().sum(), weight) for y in (ours, theirs)))


def test_dense_features_stay_dense_and_nan_is_not_taken_for_zero():
    full, holed = torch.rand(50, 200), torch.zeros(50, 200)
    holed[3, 17] = torch.nan
    assert sparse_if_faster(full) is full
    assert sparse_if_faster(holed).to_dense()[3, 17].isnan()
