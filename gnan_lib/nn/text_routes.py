"""The two ways through an encoder, and the choice between them.

transformers' own forward pass serves every call. The packed route spends nothing on padding, and is
taken wherever nobody could tell the difference but by the clock and the dropout masks.
"""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers.utils import is_tracing

from gnan_lib.nn.text_attention import Tally, attention_received, before_dropout
from gnan_lib.nn.text_encoder import encode, outline, untouched
from gnan_lib.nn.text_families import FAMILIES, layers_of
from gnan_lib.nn.text_packing import Packing, send


class Grid(NamedTuple):
    """Some sentences of a batch, padded to one width."""

    states: Tensor
    """The last layer's, ``[sentences, width, hidden]``."""
    mask: Tensor
    """True at real tokens."""
    received: Any
    """The attention received, ``[layers, sentences, width]``; None if no layer was asked for."""


class Encoded(NamedTuple):
    """A batch after the encoder, and the ways from its grids back to its own layout."""

    grids: list[Grid]
    by_sentence: Callable[[list[Tensor]], Tensor]
    """One ``[sentences, C]`` a grid to ``[B, C]``."""
    by_token: Callable[[list[Tensor]], Tensor]
    """One ``[sentences, width, C]`` a grid, with zeros for padding, to ``[B, T, C]``."""
    outputs: dict[str, Any]
    """``attentions`` and ``hidden_states``, if they were asked for."""


class Route:
    """Passes batches through the encoder that it was made for, or through a copy of that one."""

    def __init__(self, encoder: Any) -> None:
        self._family = FAMILIES[encoder.config.model_type]
        self._built = outline(encoder)

    def __call__(
        self,
        encoder: Any,
        layers: Sequence[int],
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        **inputs: Tensor | None,
    ) -> Encoded:
        """Encode ``inputs``, keeping the attention received in ``layers`` (from 1, rising)."""
        asked = {"attentions": output_attentions, "hidden_states": output_hidden_states}
        outputs = [
            name
            for name, wanted in asked.items()
            if (getattr(encoder.config, f"output_{name}") if wanted is None else wanted)
        ]
        fields = {name: tensor for name, tensor in inputs.items() if tensor is not None}
        mask = _real_tokens(fields)
        fields.pop("attention_mask", None)
        if not self._family.token_types:
            fields.pop("token_type_ids", None)
        if "position_ids" not in fields:
            fields["position_ids"] = _positions(encoder, mask, fields.get("input_ids"))

        # A recorded graph must not depend on the values in its example.
        if is_tracing(mask):
            return self._padded(encoder, layers, mask, fields, outputs)
        _check_lengths(encoder, mask, fields["position_ids"])
        plain = self._family.block and not outputs and "input_ids" in fields
        if plain and untouched(encoder, self._built):
            return self._packed(encoder, layers, mask, fields)
        return self._padded(encoder, layers, mask, fields, outputs)

    def _packed(
        self, encoder: Any, layers: Sequence[int], mask: Tensor, fields: dict[str, Tensor]
    ) -> Encoded:
        fields = {name: values.expand_as(mask) for name, values in fields.items()}
        packing = Packing(mask, encoder.get_input_embeddings().weight.device, **fields)
        embedded = encoder.embeddings(**packing.fields).squeeze(0)
        blocks = [self._family.block(layer) for layer in layers_of(encoder)]  # type: ignore[misc]
        heads = encoder.config.num_attention_heads
        states, received = encode(blocks, embedded, packing, heads, layers)
        scores: Sequence[Tensor | None] = received or [None for _ in packing.masks]
        return Encoded(
            [*map(Grid, packing.to_grids(states), packing.masks, scores)],
            packing.to_sentences,
            lambda grids: packing.to_padded(packing.to_tokens(grids)),
            {},
        )

    def _padded(
        self,
        encoder: Any,
        layers: Sequence[int],
        mask: Tensor,
        fields: dict[str, Tensor],
        outputs: list[str],
    ) -> Encoded:
        device = encoder.get_input_embeddings().weight.device
        if device.type != "meta":  # Offloading moves the inputs itself.
            mask = send(mask, device)
            fields = {name: send(values, device) for name, values in fields.items()}
        call = fields | {
            "attention_mask": mask.long(),
            "output_attentions": "attentions" in outputs,
            "output_hidden_states": "hidden_states" in outputs,
            "return_dict": True,
        }
        if self._family.pluggable:
            blocks = layers_of(encoder)
            tally = Tally(
                [blocks[n - 1].get_submodule(self._family.attention) for n in layers], mask
            )
            output = encoder(**call, tally=tally)
            received, attentions = tally.take(), output.attentions
        else:
            output = encoder(
                **call | {"output_attentions": bool(layers) or "attentions" in outputs}
            )
            attentions = tuple(map(before_dropout, output.attentions or ()))
            chosen = [attentions[n - 1] for n in layers]
            received = [attention_received(each, mask.to(each.device)) for each in chosen]
        states = output.last_hidden_state
        scores = torch.stack([each.to(states.device) for each in received]) if layers else None
        found = {"attentions": attentions, "hidden_states": output.hidden_states}
        grid = Grid(states, mask.to(states.device), scores)
        return Encoded(
            [grid], itemgetter(0), itemgetter(0), {name: found[name] for name in outputs}
        )


def _real_tokens(inputs: dict[str, Tensor]) -> Tensor:
    """True at real tokens, ``[B, T]``, once the inputs are seen to fit together."""
    if ("input_ids" in inputs) == ("inputs_embeds" in inputs):
        raise ValueError("Give either input_ids or inputs_embeds.")
    tokens = inputs["input_ids"] if "input_ids" in inputs else inputs["inputs_embeds"][..., 0]
    others = [inputs[name] for name in ("attention_mask", "token_type_ids") if name in inputs]
    if tokens.dim() != 2 or (
        not torch.jit.is_tracing()  # which would warn of every comparison
        and (0 in tokens.shape or any(other.shape != tokens.shape for other in others))
    ):
        shapes = ", ".join(str(list(tensor.shape)) for tensor in (tokens, *others))
        raise ValueError(
            f"input_ids, attention_mask and token_type_ids must share a shape [B, T]; got {shapes}."
        )
    return (
        inputs["attention_mask"] != 0
        if "attention_mask" in inputs
        else torch.ones_like(tokens).bool()
    )


def _positions(encoder: Any, mask: Tensor, input_ids: Tensor | None) -> Tensor:
    """Positions that count real tokens only, so that padding on the left moves none."""
    padding = getattr(encoder.embeddings, "padding_idx", None)
    if padding is None:
        return (mask.cumsum(dim=1) - 1) * mask
    # RoBERTa and its kin count on from the padding token's number, which they give to that token.
    real = mask if input_ids is None else mask & (input_ids != padding).to(mask.device)
    return real.cumsum(dim=1) * real + padding


def _check_lengths(encoder: Any, mask: Tensor, positions: Tensor) -> None:
    lengths = mask.cpu().sum(dim=1)
    if not lengths.all():
        raise ValueError(f"Row {int(lengths.argmin())} of attention_mask is all padding.")
    # Without a table of positions there is no limit.
    limited = getattr(encoder.embeddings, "position_embeddings", None) is not None
    if limited and positions.max() >= encoder.config.max_position_embeddings:
        raise ValueError(
            f"{int(lengths.max())} tokens are too many for this model; use truncation=True."
        )
