"""Self-Attention Pooling for text: a token counts for as much as the attention it receives."""

import copy
import os
from collections.abc import Collection, Iterable, Sequence
from numbers import Integral
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import (
    AutoConfig,
    BertModel,
    BertPreTrainedModel,
    DistilBertModel,
    DistilBertPreTrainedModel,
    PreTrainedModel,
    RobertaModel,
    RobertaPreTrainedModel,
)
from transformers.modeling_outputs import SequenceClassifierOutput

from gnan_lib.nn.text_encoder import Block, attention_received, bert_block, distilbert_block, encode
from gnan_lib.nn.text_packing import Packing, send

POOLINGS = ("cls", "mean", "max", "self-attention", "self-attention-sum")

# These say where a model's files are, so the configuration and the weights both need them.
_SOURCE_KEYWORDS = (
    "cache_dir",
    "force_download",
    "local_files_only",
    "proxies",
    "revision",
    "subfolder",
    "token",
)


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


def _pool(pooling: str, states: Tensor, mask: Tensor, received: Tensor | None) -> Tensor:
    """``[B, T, hidden]`` to ``[B, hidden]``, given the attention received, ``[layers, B, T]``."""
    if pooling == "cls":
        return states[:, 0]
    if pooling == "max":
        return states.masked_fill(~mask[:, :, None], -torch.inf).amax(dim=1)
    scores = (
        mask.to(torch.promote_types(states.dtype, torch.float32))
        if received is None
        else received.mean(dim=0)
    )
    if pooling != "self-attention-sum":
        scores = _shares(scores)
    return (scores[:, :, None] * states).sum(dim=1)


def _chosen_layers(pooling: str, layers: Iterable[int] | None, depth: int) -> list[int]:
    if pooling not in POOLINGS:
        raise ValueError(f"Unknown pooling {pooling!r}. Choose one of: {', '.join(POOLINGS)}.")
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
    """A BERT, RoBERTa or DistilBERT sentence classifier with a choice of pooling.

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

    supports_gradient_checkpointing = False

    def __init__(self, config: Any) -> None:
        if type(self) is PooledClassifier:
            raise TypeError("Use PooledClassifier.from_pretrained(name) or .from_config(config).")
        super().__init__(config)
        if getattr(config, "is_decoder", False):
            raise ValueError(
                "PooledClassifier needs an encoder, but this configuration has is_decoder=True."
            )
        config.pooling = getattr(config, "pooling", "self-attention")
        layers = getattr(config, "pooling_layers", None)
        config.pooling_layers = _chosen_layers(config.pooling, layers, config.num_hidden_layers)
        self.dropout = nn.Dropout(self._add_encoder(config))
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
        """Load a pretrained encoder, or a classifier written by ``save_pretrained``.

        Args:
            name: A model on the Hugging Face Hub, or a folder.
            pooling: One of :data:`POOLINGS`. By default the saved one, or else
                ``"self-attention"``.
            layers: Whose attention scores the tokens, counted from 1. By default the saved ones, or
                else the last four. The poolings that use no attention keep them only for
                :meth:`centrality`.
            **kwargs: As for any transformers model, such as ``num_labels`` (1 is regression) or
                ``revision``.
        """
        config = kwargs.pop("config", None)
        if config is None:
            source = {key: kwargs[key] for key in _SOURCE_KEYWORDS if key in kwargs}
            config, unused = AutoConfig.from_pretrained(name, return_unused_kwargs=True, **kwargs)
            kwargs = {key: value for key, value in unused.items() if key in kwargs} | source
        family, config = _configure(config, pooling, layers)
        return super(PooledClassifier, family).from_pretrained(name, config=config, **kwargs)

    @classmethod
    def from_config(
        cls, config: Any, *, pooling: str | None = None, layers: Iterable[int] | None = None
    ) -> "PooledClassifier":
        """A randomly initialised classifier; the keywords are as in :meth:`from_pretrained`."""
        family, config = _configure(config, pooling, layers)
        return family(config)

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
    ) -> SequenceClassifierOutput:
        """Logits ``[B, num_labels]`` and, given labels, the loss.

        The inputs may be on any device. Left on the host, they save a GPU the wait for their way
        back.
        """
        pooling = self.config.pooling
        layers = self.config.pooling_layers if pooling.startswith("self-attention") else ()
        packing, states, received = self._encode(input_ids, attention_mask, token_type_ids, layers)
        scores: Sequence[Tensor | None] = received or [None for _ in packing.masks]
        grids = zip(packing.to_grids(states), packing.masks, scores, strict=True)
        pooled = packing.to_sentences([_pool(pooling, *grid) for grid in grids])
        # The head is tiny, and bf16 would round a regression's predictions to steps of 1/32.
        with torch.autocast("cuda" if pooled.is_cuda else "cpu", enabled=False):
            logits = self.classifier(self.dropout(self._pooler()(pooled.to(states.dtype)).tanh()))
            loss: Any = (
                None if labels is None else self._loss(logits.float(), send(labels, logits.device))
            )
        return SequenceClassifierOutput(loss=loss, logits=logits)

    def centrality(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
    ) -> Tensor:
        """Each token's share of the attention received in every layer, ``[layers, B, T]``."""
        layers = range(1, self.config.num_hidden_layers + 1)
        packing, _, received = self._encode(input_ids, attention_mask, token_type_ids, layers)
        tokens = packing.to_tokens([_shares(grid).permute(1, 2, 0) for grid in received])
        return packing.to_padded(tokens).permute(2, 0, 1)

    def blocks(self) -> nn.ModuleList:
        """The encoder's layers."""
        return self.base_model.encoder.layer  # type: ignore[union-attr, return-value]

    def _encode(
        self,
        input_ids: Tensor,
        mask: Tensor | None,
        token_type_ids: Tensor | None,
        layers: Collection[int],
    ) -> tuple[Packing, Tensor, list[Tensor]]:
        input_ids = input_ids.cpu()
        mask = torch.ones_like(input_ids) if mask is None else mask.cpu()
        token_type_ids = torch.zeros_like(input_ids) if token_type_ids is None else token_type_ids
        if (
            input_ids.dim() != 2
            or not input_ids.numel()
            or not input_ids.shape == mask.shape == token_type_ids.shape
        ):
            shapes = ", ".join(
                str(list(tensor.shape)) for tensor in (input_ids, mask, token_type_ids)
            )
            raise ValueError(
                f"input_ids, attention_mask and token_type_ids must share a shape [B, T]; "
                f"got {shapes}."
            )
        fields = self._embedding_inputs(input_ids, token_type_ids)
        if (fields["position_ids"] * mask).max() >= self.config.max_position_embeddings:
            raise ValueError(
                f"{input_ids.size(1)} tokens are too many for this model; use truncation=True."
            )
        packing = Packing(mask, self.device, **fields)
        embedded = self.base_model.embeddings(**packing.fields).squeeze(0)  # type: ignore[operator]
        blocks = [self._block(layer) for layer in self.blocks()]
        return packing, *encode(blocks, embedded, packing, self.config.num_attention_heads, layers)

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

    # What follows is BERT's way. A family overrides what it does differently.

    def _add_encoder(self, config: Any) -> float:
        """Attach the encoder under its checkpoints' name; return the classifier's dropout."""
        setattr(
            self,
            self.base_model_prefix,
            (RobertaModel if config.model_type == "roberta" else BertModel)(config),
        )
        return (
            config.hidden_dropout_prob
            if config.classifier_dropout is None
            else config.classifier_dropout
        )

    def _embedding_inputs(self, input_ids: Tensor, token_type_ids: Tensor) -> dict[str, Tensor]:
        positions = torch.arange(input_ids.size(1)).expand_as(input_ids)
        return {"input_ids": input_ids, "token_type_ids": token_type_ids, "position_ids": positions}

    def _block(self, layer: nn.Module) -> Block:
        return bert_block(layer)

    def _pooler(self) -> nn.Module:
        return self.base_model.pooler.dense  # type: ignore[union-attr, return-value]


class BertPooledClassifier(PooledClassifier, BertPreTrainedModel):
    """Its weights have the names of ``BertForSequenceClassification``'s."""


class RobertaPooledClassifier(PooledClassifier, RobertaPreTrainedModel):
    """Positions count on from the padding token's number, and skip padding."""

    def _embedding_inputs(self, input_ids: Tensor, token_type_ids: Tensor) -> dict[str, Tensor]:
        padding: Any = self.config.pad_token_id
        real = input_ids.ne(padding)
        positions = real.cumsum(dim=1) * real + padding
        return {"input_ids": input_ids, "token_type_ids": token_type_ids, "position_ids": positions}


class DistilBertPooledClassifier(PooledClassifier, DistilBertPreTrainedModel):
    """DistilBERT has no token types, and no pooler of its own."""

    def blocks(self) -> nn.ModuleList:
        return self.distilbert.transformer.layer

    def _add_encoder(self, config: Any) -> float:
        self.distilbert = DistilBertModel(config)
        self.pooler = nn.Linear(config.dim, config.dim)
        return config.seq_classif_dropout

    def _embedding_inputs(self, input_ids: Tensor, token_type_ids: Tensor) -> dict[str, Tensor]:
        fields = super()._embedding_inputs(input_ids, token_type_ids)
        del fields["token_type_ids"]
        return fields

    def _block(self, layer: nn.Module) -> Block:
        return distilbert_block(layer)

    def _pooler(self) -> nn.Module:
        return self.pooler


_FAMILIES: dict[str, type[PooledClassifier]] = {
    "bert": BertPooledClassifier,
    "roberta": RobertaPooledClassifier,
    "distilbert": DistilBertPooledClassifier,
}


def _configure(
    config: Any, pooling: str | None, layers: Iterable[int] | None
) -> tuple[type[PooledClassifier], Any]:
    """The class for this kind of model, and a copy of its configuration that holds the pooling."""
    if config.model_type not in _FAMILIES:
        raise ValueError(
            f"PooledClassifier supports the model types {', '.join(_FAMILIES)}, not "
            f"{config.model_type!r}. For another encoder, use attention_centrality on its weights."
        )
    config = copy.deepcopy(config)
    if pooling is not None:
        config.pooling = pooling
    if layers is not None:
        config.pooling_layers = layers
    return _FAMILIES[config.model_type], config
