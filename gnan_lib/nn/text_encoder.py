"""Run a BERT-like encoder's layers on real tokens only, keeping the attention they receive.

This calls the encoder's small modules and skips the ones around them. It computes what
transformers' forward pass does only as long as the encoder is :func:`untouched`.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from gnan_lib.nn.text_attention import attend, attention_received
from gnan_lib.nn.text_packing import Packing
from gnan_lib.nn.text_products import fastest_products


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


def _called(encoder: nn.Module) -> list[nn.Module]:
    """All of an encoder's modules but its pooler, which either route calls in the same way."""
    parts = [part for name, part in encoder.named_children() if name != "pooler"]
    return [encoder, *(module for part in parts for module in part.modules())]


def outline(encoder: nn.Module) -> list[Any]:
    """Each module's class and, for a linear one, the class and shape of its weight."""
    return [
        (type(module.weight), module.weight.shape) if type(module) is nn.Linear else type(module)
        for module in _called(encoder)
    ]


def untouched(encoder: nn.Module, built: list[Any]) -> bool:
    """Whether an encoder still has the :func:`outline` it was built with, and nothing listens in.

    Adapters, quantisation and replicas change the outline. Pruning adds hooks, and offloading
    replaces ``forward``.
    """
    return (
        not nn.modules.module._has_any_global_hook()
        and outline(encoder) == built
        and not any(
            module._forward_hooks
            or module._forward_pre_hooks
            or module._backward_hooks
            or module._backward_pre_hooks
            or module._compiled_call_impl
            or "forward" in vars(module)
            or vars(module).get("gradient_checkpointing")
            for module in _called(encoder)
        )
    )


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
    with sdpa_kernel(kernels) if states.is_cuda else fastest_products(states):
        for number, block in enumerate(blocks, start=1):
            projected = _project(block.projections, states)
            biases = biases or [_key_bias(mask, projected.dtype) for mask in packing.masks]
            dropout = block.attention_dropout.p if block.attention_dropout.training else 0.0
            attended = []
            for index, grid in enumerate(packing.to_grids(projected)):
                query, key, value = (
                    part.transpose(1, 2) for part in grid.unflatten(-1, (3, heads, -1)).unbind(2)
                )
                values, weights = attend(
                    query, key, value, biases[index], dropout, need_weights=number in layers
                )
                attended.append(values)
                if weights is not None:
                    received[index].append(attention_received(weights, packing.masks[index]))
            states = block.finish(packing.to_tokens(attended), states)
    return states, [torch.stack(grid) for grid in received if grid]


def _project(projections: Sequence[nn.Linear], states: Tensor) -> Tensor:
    """Queries, keys and values side by side, in one product."""
    weight = torch.cat([projection.weight for projection in projections])
    return functional.linear(
        states, weight, torch.cat([projection.bias for projection in projections])
    )


def _key_bias(mask: Tensor, dtype: torch.dtype) -> Tensor:
    return torch.zeros_like(mask, dtype=dtype).masked_fill(~mask, -torch.inf)[:, None, None, :]
