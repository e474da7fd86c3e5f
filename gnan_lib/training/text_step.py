"""One fine-tuning step: AdamW with linear decay and clipping, in bf16 where the hardware has it."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from gnan_lib.nn.text_pooling import PooledClassifier

Batch = Mapping[str, Tensor]
_BEFORE_BF16 = re.compile(r"SSE41|AVX|AVX2.*|AVX512_CORE(_VNNI)?")


def native_precision(device: torch.device) -> str:
    """``"bfloat16"`` where the hardware has it, else ``"float32"``: emulated bf16 is slower."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        # oneDNN does the products, and may have been told to leave those instructions alone.
        native = (
            device.type == "cpu"
            and torch.cpu._is_avx512_bf16_supported()
            and not _BEFORE_BF16.fullmatch(os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper())
        )
    return "bfloat16" if native else "float32"


class FineTuner:
    """Trains ``model`` as ``Trainer`` does by default, and never waits for the device.

    Autocast would round each matrix to bf16 and allocate its float32 gradient anew on every step,
    one kernel a tensor. Here the encoder's matrices are *replaced* by their bf16 roundings, the
    optimiser holds the float32 originals, and each direction is one batched copy. The arithmetic is
    the same.

    Args:
        model: In float32, on its device. From here on, call it through this object.
        learning_rate: At the first step. It falls linearly, to reach 0 after ``total_steps``.
        precision: ``"bfloat16"`` or ``"float32"``.
        max_gradient_norm: Longer gradients are scaled down to this.
    """

    def __init__(
        self,
        model: PooledClassifier,
        learning_rate: float,
        total_steps: int,
        precision: str,
        max_gradient_norm: float = 1.0,
    ) -> None:
        if precision not in ("bfloat16", "float32"):
            raise ValueError(f"precision must be 'bfloat16' or 'float32', not {precision!r}.")
        self.model, self.max_gradient_norm = model, max_gradient_norm
        mixed = precision == "bfloat16"
        self._autocast = torch.autocast(
            "cuda" if model.device.type == "cuda" else "cpu", torch.bfloat16, mixed
        )

        matrices = [
            module for module in model.blocks().modules() if mixed and isinstance(module, nn.Linear)
        ]
        self._rounded: list[Tensor] = [
            parameter for module in matrices for parameter in module.parameters()
        ]
        self._originals = [parameter.detach() for parameter in self._rounded]
        for parameter, original in zip(self._rounded, self._originals, strict=True):
            original.grad = torch.zeros_like(original)
            parameter.data = original.bfloat16()
        self._unrounded = [
            parameter for parameter in model.parameters() if parameter.dtype != torch.bfloat16
        ]
        self._weights = [*self._originals, *self._unrounded]

        # On a processor, fresh memory for the vocabulary's gradient costs more than adding a few
        # rows to a kept one.
        self._vocabulary = None
        if model.device.type == "cpu":
            words: Any = model.get_input_embeddings()
            words.sparse, words.weight.grad = True, torch.zeros_like(words.weight)
            self._vocabulary = words.weight

        self._optimizer = torch.optim.AdamW(
            self._weights, lr=learning_rate, weight_decay=0.0, fused=True
        )
        self._schedule = torch.optim.lr_scheduler.LambdaLR(
            self._optimizer, lambda step: 1 - step / total_steps
        )

    def step(self, batch: Batch) -> Tensor:
        """Learn from one batch, which may stay on the host. Returns its loss, on the device."""
        if not self.model.training:
            self.model.train()
        with self._autocast:
            loss = self.model(**batch).loss
        loss.backward()
        with torch.no_grad():
            _copy(_gradients(self._originals), _gradients(self._rounded))
            norm = nn.utils.get_total_norm(_gradients(self._weights))
            # A fused optimiser divides by grad_scale as it reads the gradient, so clipping needs no
            # pass of its own.
            scale = ((norm + 1e-6) / self.max_gradient_norm).clamp_min(1.0)
            self._optimizer.grad_scale = scale  # type: ignore[attr-defined]
            self._optimizer.step()
            _copy(self._rounded, self._originals)
        self._schedule.step()
        for parameter in (*self._rounded, *self._unrounded):
            if parameter is not self._vocabulary:
                parameter.grad = None
        if self._vocabulary is not None:
            self._vocabulary.grad.zero_()
        return loss.detach()

    @contextmanager
    def evaluating(self) -> Iterator[PooledClassifier]:
        """The model without dropout or gradients, at this precision."""
        with torch.no_grad(), self._autocast:
            yield self.model.eval()

    def state_dict(self) -> dict[str, Any]:
        """All that the next step depends on, the generator behind dropout included."""
        device = self.model.device
        cuda = device.type == "cuda"
        return {
            "weights": [weight.detach() for weight in self._weights],
            "optimizer": self._optimizer.state_dict(),
            "schedule": self._schedule.state_dict(),
            "generator": torch.cuda.get_rng_state(device) if cuda else torch.get_rng_state(),
        }

    @torch.no_grad()
    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Carry on from :meth:`state_dict`, taken at this precision on this kind of device."""
        for weight, saved in zip(self._weights, state["weights"], strict=True):
            weight.copy_(saved)
        _copy(self._rounded, self._originals)
        self._optimizer.load_state_dict(state["optimizer"])
        self._schedule.load_state_dict(state["schedule"])
        if self.model.device.type == "cuda":
            torch.cuda.set_rng_state(state["generator"], self.model.device)
        else:
            torch.set_rng_state(state["generator"])


def _gradients(tensors: list[Tensor]) -> list[Tensor]:
    return [tensor.grad for tensor in tensors if tensor.grad is not None]


def _copy(targets: list[Tensor], sources: list[Tensor]) -> None:
    if targets:
        torch._foreach_copy_(targets, sources)
