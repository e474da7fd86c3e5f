"""Run a BERT-like encoder's layers on real tokens only, keeping the attention they receive.

transformers' own forward pass cannot serve Self-Attention Pooling: its fused attention returns no
weights, and its eager attention returns them after dropout. This one uses the same modules and
computes the same function.
"""

from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from gnan_lib.nn.text_packing import Packing


class Block(NamedTuple):
    """One encoder layer, under names that do not depend on the model family."""

    projections: tuple[nn.Linear, nn.Linear, nn.Linear]
    attention_dropout: nn.Dropout
    finish: Callable[[Tensor, Tensor], Tensor]
    """All that follows attention: (attended values, the layer's input) to the layer's output."""


def bert_block(layer: Any) -> Block:
    """A layer of BERT or RoBERTa."""
    attention = layer.attention.self

    def finish(attended: Tensor, states: Tensor) -> Tensor:
        states = layer.attention.output(attended, states)
        return layer.output(layer.intermediate(states), states)

    return Block((attention.query, attention.key, attention.value), attention.dropout, finish)


def distilbert_block(layer: Any) -> Block:
    """A layer of DistilBERT."""
    attention = layer.attention

    def finish(attended: Tensor, states: Tensor) -> Tensor:
        states = layer.sa_layer_norm(attention.out_lin(attended) + states)
        return layer.output_layer_norm(layer.ffn.ff_chunk(states) + states)

    return Block((attention.q_lin, attention.k_lin, attention.v_lin), attention.dropout, finish)


def attention_received(weights: Tensor, mask: Tensor) -> Tensor:
    """S_j = Σ_i α_ij over real tokens, averaged over heads (Equation 2), in float32 at least.

    Args:
        weights: α, with queries along rows, ``[B, heads, T, T]``.
        mask: True at real tokens, ``[B, T]``.
    """
    given = weights.sum(dim=1, dtype=torch.promote_types(weights.dtype, torch.float32))
    return torch.where(mask[:, :, None] & mask[:, None, :], given, 0).sum(dim=1) / weights.size(1)


def encode(
    blocks: Sequence[Block], states: Tensor, packing: Packing, heads: int, layers: Collection[int]
) -> tuple[Tensor, list[Tensor]]:
    """Pass embedded tokens ``[N, hidden]`` through every block.

    Returns:
        The last states, ``[N, hidden]``, and for each grid the attention received in each of
        ``layers`` (counted from 1, in rising order), ``[layers, sentences, width]``; no grids if
        there are no layers.
    """
    received: list[list[Tensor]] = [[] for _ in packing.masks]
    biases: list[Tensor] = []
    # cuDNN's attention would compile a plan for every new width, and is not deterministic.
    kernels = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    with sdpa_kernel(kernels) if states.is_cuda else nullcontext():
        for number, block in enumerate(blocks, start=1):
            projected = _project(block.projections, states)
            biases = biases or [_key_bias(mask, projected.dtype) for mask in packing.masks]
            dropout = block.attention_dropout.p if block.attention_dropout.training else 0.0
            attended = []
            for index, grid in enumerate(packing.to_grids(projected)):
                values, weights = _attend(
                    grid, biases[index], heads, dropout, need_weights=number in layers
                )
                attended.append(values)
                if weights is not None:
                    received[index].append(attention_received(weights, packing.masks[index]))
            states = block.finish(packing.to_tokens(attended), states)
    return states, [torch.stack(grid) for grid in received if grid]


def _project(projections: Sequence[nn.Linear], states: Tensor) -> Tensor:
    """Queries, keys and values side by side: one product, unless an adapter wraps one of them."""
    if any(type(projection) is not nn.Linear for projection in projections):
        return torch.cat([projection(states) for projection in projections], dim=-1)
    weight = torch.cat([projection.weight for projection in projections])
    return functional.linear(
        states, weight, torch.cat([projection.bias for projection in projections])
    )


def _key_bias(mask: Tensor, dtype: torch.dtype) -> Tensor:
    return torch.zeros_like(mask, dtype=dtype).masked_fill(~mask, -torch.inf)[:, None, None, :]


def _attend(
    grid: Tensor, bias: Tensor, heads: int, dropout: float, need_weights: bool
) -> tuple[Tensor, Tensor | None]:
    """Attended values ``[sentences, width, heads, size]``; if needed, the weights before dropout.

    The values take the same route whether or not the weights are needed, so that under one seed
    every pooling sees the same dropout masks.
    """
    query, key, value = (
        part.transpose(1, 2) for part in grid.unflatten(-1, (3, heads, -1)).unbind(2)
    )

    def weigh() -> Tensor:
        return torch.add(bias, query @ key.mT, alpha=query.size(-1) ** -0.5).softmax(dim=-1)

    if grid.is_cpu and dropout > 0:  # the processor's fused kernel has no dropout
        weights = weigh()
        attended = functional.dropout(weights, dropout) @ value
        return attended.transpose(1, 2), weights if need_weights else None
    attended = functional.scaled_dot_product_attention(
        query, key, value, attn_mask=bias, dropout_p=dropout
    )
    return attended.transpose(1, 2), weigh() if need_weights else None
