"""Self-Attention Pooling for text: a token counts for as much as the attention it receives."""

import copy
import os
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from numbers import Integral
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoConfig, AutoModelForSequenceClassification, PreTrainedModel
from transformers.activations import ACT2FN
from transformers.modeling_outputs import SequenceClassifierOutput

from gnan_lib.choices import check_choice
from gnan_lib.nn import text_checkpoints as checkpoints
from gnan_lib.nn.text_attention import attention_received
from gnan_lib.nn.text_families import build_encoder, layers_of
from gnan_lib.nn.text_packing import send
from gnan_lib.nn.text_routes import Grid, Route


def attention_centrality(attentions: Sequence[Tensor], attention_mask: Tensor) -> Tensor:
    """Each token's share of the attention received: S_j / Σ_k S_k, with S_j = Σ_i α_ij (Eq. 2).

    Heads and layers are averaged. Padding neither gives nor receives, so it scores 0; every row
    with a real token sums to 1.

    Args:
        attentions: α of each chosen layer, with queries along rows, ``[B, heads, T, T]``.
        attention_mask: Non-zero at real tokens, ``[B, T]``.

    Example:
        >>> everyone_attends_to_the_first = torch.tensor([1.0, 0.0, 0.0]).expand(1, 1, 3, 3)
        >>> attention_centrality([everyone_attends_to_the_first], torch.ones(1, 3))
        tensor([[1., 0., 0.]])
    """
    if attentions is None or len(attentions) == 0 or any(weights is None for weights in attentions):
        raise ValueError(
            "No attention weights were given. Fused attention returns none: load the model with "
            "attn_implementation='eager' and call it with output_attentions=True."
        )
    for weights in attentions:
        if (
            weights.dim() != 4
            or not attention_mask.shape == weights.shape[::2] == weights.shape[::3]
        ):
            raise ValueError(
                "Expected a sequence of [B, heads, T, T] attentions and a [B, T] mask, but got a "
                f"layer of {list(weights.shape)} and a mask of {list(attention_mask.shape)}."
            )
    mask = attention_mask != 0
    return _shares(
        torch.stack([attention_received(weights, mask) for weights in attentions]).mean(dim=0)
    )


def _shares(scores: Tensor) -> Tensor:
    return scores / scores.sum(dim=-1, keepdim=True).clamp_min(torch.finfo(scores.dtype).tiny)


def _weighted(grid: Grid, scores: Tensor) -> Tensor:
    return (scores[:, :, None] * grid.states).sum(dim=1)


def _mean(grid: Grid, tokens: Tensor) -> Tensor:
    exact = torch.promote_types(grid.states.dtype, torch.float32)
    return _weighted(grid, _shares(tokens.to(exact)))


class _Pooling(NamedTuple):
    reduce: Callable[[Grid], Tensor]
    """To ``[sentences, hidden]``."""
    uses_attention: bool = False


POOLINGS = {
    # The first real token, as the mean of that one alone.
    "cls": _Pooling(lambda grid: _mean(grid, grid.mask & (grid.mask.cumsum(dim=1) == 1))),
    "mean": _Pooling(lambda grid: _mean(grid, grid.mask)),
    "max": _Pooling(lambda grid: grid.states.where(grid.mask[:, :, None], -torch.inf).amax(dim=1)),
    "self-attention": _Pooling(lambda grid: _weighted(grid, _shares(grid.received.mean(0))), True),
    "self-attention-sum": _Pooling(lambda grid: _weighted(grid, grid.received.mean(0)), True),
}


def _chosen_layers(pooling: str, layers: Iterable[int] | None, depth: int) -> list[int]:
    check_choice("pooling", pooling, POOLINGS)
    if layers is None:
        return list(range(1, depth + 1))[-4:]
    chosen = list(layers) if isinstance(layers, Iterable) else []
    if not chosen or not all(
        isinstance(layer, Integral) and 1 <= layer <= depth for layer in chosen
    ):
        raise ValueError(
            f"layers must list one or more of this model's layers, which count from 1 to {depth}; "
            f"got {layers!r}."
        )
    if len(set(chosen)) < len(chosen):
        raise ValueError(f"layers names a layer twice: {layers!r}.")
    return sorted(map(int, chosen))


class PooledClassifier(PreTrainedModel):
    """A sentence classifier on BERT or one of its kin, with a choice of pooling.

    The last layer's states X_j become one vector, which passes through a dense + tanh pooler,
    dropout and a linear classifier. Only the first step differs:

    ======================  =================================================================
    ``cls``                 X_0
    ``mean``, ``max``       over the real tokens
    ``self-attention``      Σ_j S_j X_j / Σ_j S_j, with S as in :func:`attention_centrality`
    ``self-attention-sum``  Σ_j S_j X_j, the paper's literal formula, which grows with length
    ======================  =================================================================

    S is taken before attention dropout, and gradients flow through it. Make one with
    :meth:`from_pretrained` or :meth:`from_config`; ``Trainer`` and ``save_pretrained`` work as for
    any transformers model.
    """

    config_class = checkpoints.PooledConfig
    supports_gradient_checkpointing = True
    _supports_attention_backend = True

    def __init__(self, config: Any) -> None:
        config = checkpoints.from_stored(config)
        config.pooling = getattr(config, "pooling", "self-attention")
        layers = getattr(config, "pooling_layers", None)
        encoder, dropout = build_encoder(config)
        config.pooling_layers = _chosen_layers(config.pooling, layers, config.num_hidden_layers)
        super().__init__(config)
        self.base_model_prefix = encoder.base_model_prefix
        self.add_module(self.base_model_prefix, encoder)
        self._route = Route(encoder)
        if checkpoints.pooler_activation(config) or getattr(encoder, "pooler", None) is None:
            self._own_pooler(nn.Linear(config.hidden_size, config.hidden_size))
        self.activation = ACT2FN[checkpoints.pooler_activation(config) or "tanh"]
        self.dropout = nn.Dropout(dropout)
        self.classifier = nn.Linear(config.hidden_size, config.num_labels)
        self.post_init()

    @classmethod
    def from_pretrained(  # type: ignore[override]
        cls,
        name: str | os.PathLike[str],
        *,
        pooling: str | None = None,
        layers: Iterable[int] | None = None,
        **kwargs: Any,
    ) -> "PooledClassifier":
        """Load a pretrained encoder, or a saved classifier: ours, or one of transformers'.

        Args:
            name: A model on the Hugging Face Hub, or a folder.
            pooling: One of :data:`POOLINGS`. By default the one that the checkpoint's classifier
                was trained with; for a new classifier, ``"self-attention"``.
            layers: Whose attention scores the tokens, counted from 1. By default the saved ones, or
                else the last four. The poolings that use no attention keep them only for
                :meth:`centrality`.
            **kwargs: As for any transformers model, such as ``num_labels`` (1 is regression) or
                ``revision``.
        """
        config, stock, kwargs = checkpoints.open_config(name, **kwargs)
        chosen = pooling is not None or hasattr(config, "pooling")
        with_report = kwargs.pop("output_loading_info", False)
        loaded: Any = super().from_pretrained(
            name, config=_configure(config, pooling, layers), output_loading_info=True, **kwargs
        )
        model, report = loaded
        new = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
        if f"{model.base_model_prefix}.pooler.dense.weight" in new:
            model._own_pooler(model.pooler)
        if not chosen and "classifier.weight" not in new:
            if not stock:
                raise ValueError(
                    f"{name} holds a trained classifier whose logits PooledClassifier cannot "
                    "reproduce. To train it anew, choose a pooling: pooling='self-attention'."
                )
            if layers is not None:
                raise ValueError(
                    f"{name} was trained to pool by CLS, which uses no layers. Keep that with "
                    "pooling='cls', or train it anew with pooling='self-attention'."
                )
            model.config.pooling = "cls"
        return loaded if with_report else model

    @classmethod
    def from_config(
        cls, config: Any, *, pooling: str | None = None, layers: Iterable[int] | None = None
    ) -> "PooledClassifier":
        """A randomly initialised classifier; the keywords are as in :meth:`from_pretrained`."""
        return cls(_configure(config, pooling, layers))

    def save_pretrained(self, *args: Any, **kwargs: Any) -> None:
        """Save as any transformers model, in a folder that no auto class takes for a stock one."""
        # The original format would give a head the names that it had in a stock classifier.
        kwargs["save_original_format"] = False
        config = self.config
        self.config = checkpoints.to_stored(config)
        try:
            super().save_pretrained(*args, **kwargs)
        finally:
            self.config = config

    def reset_parameters(self) -> None:
        """Draw every weight anew, as :meth:`from_config` does. Pretraining is lost with them."""
        fresh = self.from_config(self.config).state_dict()
        if fresh.keys() != self.state_dict().keys() or any(p.is_meta for p in self.parameters()):
            raise ValueError(
                "A model with adapters, or with pruned or offloaded weights, cannot be reset "
                "whole. Make a new one."
            )
        self.load_state_dict(fresh)

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        position_ids: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        return_dict: bool | None = None,
        cache: None = None,
        # Given **kwargs, Trainer would leave it to the model to scale an accumulated loss.
    ) -> Any:
        """Logits ``[B, num_labels]`` and, given labels, the loss; as for transformers' classifiers.

        The inputs may be on any device. Left on the host, they save a GPU the wait for their way
        back.
        """
        if cache is not None:  # Without this parameter, PEFT would skip the pooling in silence.
            raise ValueError("PooledClassifier takes no cache, so it cannot be prefix-tuned.")
        pooling = POOLINGS[self.config.pooling]
        encoded = self._route(
            self.base_model,
            self.config.pooling_layers if pooling.uses_attention else (),
            input_ids=input_ids,
            attention_mask=attention_mask,
            token_type_ids=token_type_ids,
            position_ids=position_ids,
            inputs_embeds=inputs_embeds,
            output_attentions=output_attentions,
            output_hidden_states=output_hidden_states,
        )
        pooled = encoded.by_sentence([pooling.reduce(grid) for grid in encoded.grids])
        # The head is tiny, and bf16 would round a regression's predictions to steps of 1/32.
        with torch.autocast("cuda" if pooled.is_cuda else "cpu", enabled=False):
            pooled = self._through_pooler(pooled.to(encoded.grids[0].states.dtype))
            logits = self.classifier(self.dropout(pooled))
            loss: Any = (
                None if labels is None else self._loss(logits.float(), send(labels, logits.device))
            )
        output = SequenceClassifierOutput(loss=loss, logits=logits, **encoded.outputs)
        as_dict = self.config.return_dict if return_dict is None else return_dict
        return output if as_dict else output.to_tuple()

    def centrality(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
    ) -> Tensor:
        """Each token's share of the attention received in every layer, ``[layers, B, T]``."""
        encoded = self._route(
            self.base_model,
            range(1, len(self.blocks()) + 1),
            input_ids=input_ids,
            attention_mask=attention_mask,
            token_type_ids=token_type_ids,
        )
        shares = [_shares(grid.received).permute(1, 2, 0) for grid in encoded.grids]
        return encoded.by_token(shares).permute(2, 0, 1)

    def blocks(self) -> nn.ModuleList:
        """The encoder's layers."""
        return layers_of(self.base_model)

    @property
    def pooler(self) -> nn.Module:
        """The dense layer that the pooled vector passes through."""
        encoder: Any = self.base_model
        return self.pre_classifier if "pre_classifier" in self._modules else encoder.pooler.dense

    def _through_pooler(self, pooled: Tensor) -> Tensor:
        if "pre_classifier" in self._modules:
            return self.activation(self.pre_classifier(pooled))
        return self.base_model.pooler(pooled[:, None])  # type: ignore[operator]

    def _own_pooler(self, dense: nn.Module) -> None:
        """Keep the pooler beside the classifier, under a name that PEFT trains and saves.

        Inside the encoder, a new pooler would stay random, and be drawn again on the next load.
        """
        self.base_model.pooler = None  # type: ignore[assignment]
        self.pre_classifier = dense
        self.config.pre_classifier_activation = checkpoints.pooler_activation(self.config) or "tanh"
        if "classifier" in self._modules:  # An optimiser's saved state goes by order.
            self._modules["classifier"] = self._modules.pop("classifier")

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any) -> None:
        """Take a pooler's weights from any of the places where a classifier has kept them."""
        places = ["pre_classifier", f"{self.base_model_prefix}.pooler.dense", "pooler"]
        here = places.pop(0 if "pre_classifier" in self._modules else 1)
        for place, name in product(places, ("weight", "bias")):
            if (key := f"{prefix}{place}.{name}") in state_dict:
                state_dict.setdefault(f"{prefix}{here}.{name}", state_dict.pop(key))
        super()._load_from_state_dict(state_dict, prefix, *args)

    def _loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        """The loss that transformers' own classifiers would choose."""
        problem = self.config.problem_type
        if problem == "regression" or logits.size(1) == 1:
            return functional.mse_loss(logits, labels.float().view_as(logits))
        if problem == "multi_label_classification" or (
            problem is None and labels.is_floating_point()
        ):
            return functional.binary_cross_entropy_with_logits(logits, labels.float())
        return functional.cross_entropy(logits, labels.long().view(-1))


def _configure(config: Any, pooling: str | None, layers: Iterable[int] | None) -> Any:
    """A copy of a configuration that holds the pooling."""
    config = copy.deepcopy(config)
    if pooling is not None:
        config.pooling = pooling
    if layers is not None:
        config.pooling_layers = list(layers) if isinstance(layers, Iterable) else layers
    return config


AutoConfig.register(checkpoints.PooledConfig.model_type, checkpoints.PooledConfig)
AutoModelForSequenceClassification.register(checkpoints.PooledConfig, PooledClassifier)
