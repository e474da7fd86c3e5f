"""A BERT-base fine-tuning step: ours beside transformers' ``Trainer``, on the same batches.

``Trainer`` runs its own loop on ``BertForSequenceClassification``, with dynamic padding, fused
AdamW, the faster attention and our precision. After each of its steps a callback gives ours a turn,
so a slow spell of the machine hits both. Data loading is not timed.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.stats import gmean
from transformers import (
    AutoConfig,
    AutoModelForSequenceClassification,
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

from gnan_lib.bench.timing import race, seconds
from gnan_lib.nn.text_products import OneDNNLinear, on_amd
from gnan_lib.study.experiments.text import BERT, MAIN_TASKS
from gnan_lib.training.text_data import load_classifier, load_rows, shuffled_batches
from gnan_lib.training.text_step import Batch, FineTuner, native_precision

OURS = {"gnan-lib, self-attention pooling": "self-attention", "gnan-lib, CLS pooling": "cls"}
TRAINER = "Trainer, dynamic padding, fused AdamW"
AVX2_ONLY = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
}
"""Makes a process stand in for one on a processor without bfloat16."""
_BATCH, _MAX_LENGTH, _LEARNING_RATE = 32, 128, 2e-5


class _Stopwatch(TrainerCallback):
    """Reports the time of each of ``Trainer``'s steps: forward, backward, clipping and update."""

    def __init__(self, device: torch.device, report: Callable[[int, float], None]) -> None:
        self.device, self.report = device, report

    def _now(self) -> float:
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        return time.perf_counter()

    def on_step_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.start = self._now()

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.report(state.global_step - 1, self._now() - self.start)


def _train(model: Any, batches: Sequence[Batch], precision: str, stopwatch: _Stopwatch) -> None:
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder,
            learning_rate=_LEARNING_RATE,
            num_train_epochs=1,
            optim="adamw_torch_fused",
            bf16=precision == "bfloat16",
            use_cpu=stopwatch.device.type == "cpu",
            # Each "example" is a whole batch, so that Trainer sees exactly ours.
            per_device_train_batch_size=1,
            train_sampling_strategy="sequential",
            remove_unused_columns=False,
            dataloader_pin_memory=False,
            save_strategy="no",
            report_to=[],
            disable_tqdm=True,
        )
        trainer = Trainer(model, arguments, lambda one: one[0], batches, callbacks=[stopwatch])
        trainer.remove_callback(PrinterCallback)
        trainer.train()


def _typical_batches(task: str, model: str, count: int) -> list[Batch]:
    """Of a real run's first epoch, the batches whose share of padding is nearest the median."""
    rows = load_rows(task, model, _MAX_LENGTH)["train"]
    parts = shuffled_batches(len(rows), _BATCH, seed=0, epoch=0)
    parts.sort(key=lambda part: rows.lengths[part].mean() / rows.lengths[part].max())
    return [rows.batch(part) for part in parts[max(0, len(parts) - count) // 2 :][:count]]


def _operations(config: Any, batch: Batch, padded: bool) -> int:
    """The multiplications and additions of the encoder's products, forward and backward."""
    mask, width = batch["attention_mask"], config.hidden_size
    lengths = (torch.ones_like(mask) if padded else mask).sum(dim=1)
    terms = 4 * width + 2 * config.intermediate_size + 2 * lengths
    return 6 * config.num_hidden_layers * width * int((terms * lengths).sum())


def _peak(device: torch.device, precision: str) -> float:
    """Operations a second in one large product, by the faster library."""
    size = 2048 if device.type == "cpu" else 8192
    square = torch.randn(size, size, dtype=getattr(torch, precision), device=device)
    products = {"default": partial(torch.mm, square, square.T)}
    if square.is_cpu and precision == "float32" and on_amd():
        products["oneDNN"] = partial(OneDNNLinear.apply, square, square, None)
    return 2 * size**3 / min(race(products, device, 3).values())


def _race(
    device: torch.device, model: str, tasks: Sequence[str], stand_in: bool = False
) -> list[dict[str, Any]]:
    precision, steps = native_precision(device), 1 if device.type == "cpu" else 30
    turns = [(task, batch) for task in tasks for batch in _typical_batches(task, model, steps)]
    # Memory is dear when first used, so the warm-up is the largest batch.
    turns.insert(0, ("", max((batch for _, batch in turns), key=lambda b: b["input_ids"].numel())))
    # Layers all cost the same, so half of them give the stand-in's ratios in half the time.
    depth = AutoConfig.from_pretrained(model).num_hidden_layers // (2 if stand_in else 1)
    tuners = {}
    # One step on a processor could not tell the poolings apart.
    for name, pooling in list(OURS.items())[: 1 if device.type == "cpu" else None]:
        classifier = load_classifier(model, pooling=pooling, num_hidden_layers=depth).to(device)
        tuners[name] = FineTuner(classifier, _LEARNING_RATE, len(turns), precision)
    # With dropout a processor has no fused attention, and SDPA's substitute is slower than eager.
    attention = "eager" if device.type == "cpu" else "sdpa"
    rival = AutoModelForSequenceClassification.from_pretrained(
        model, attn_implementation=attention, num_hidden_layers=depth
    )
    laps: dict[tuple[str, str], list[tuple[float, int]]] = defaultdict(list)

    def take_turns(step: int, elapsed: float) -> None:
        task, batch = turns[step]
        laps[task, TRAINER].append((elapsed, _operations(rival.config, batch, padded=True)))
        for name in list(tuners)[:: 1 if step % 2 else -1]:  # Neither is always the first.
            elapsed = seconds(partial(tuners[name].step, batch), device)
            laps[task, name].append((elapsed, _operations(rival.config, batch, padded=False)))

    _train(rival, [batch for _, batch in turns], precision, _Stopwatch(device, take_turns))
    names, peak = [*tuners, TRAINER], _peak(device, precision)
    means = {
        task: np.array([np.mean(laps[task, name], axis=0) for name in names]) for task in tasks
    }
    means["geometric mean"] = gmean(list(means.values()))
    return [
        {
            "work": work,
            "implementation": name,
            "precision": precision,
            "stand_in": stand_in,
            "layers": depth,
            "seconds": lap,
            "relative": lap / float(mean[0, 0]),
            "gigaflops": operations / lap / 1e9,
            "peak_gigaflops": peak / 1e9,
        }
        for work, mean in means.items()
        for name, (lap, operations) in zip(names, mean.tolist(), strict=True)
    ]


def measure(
    device: torch.device, model: str = BERT, tasks: Sequence[str] = MAIN_TASKS
) -> list[dict[str, Any]]:
    """Mean seconds a step for each task, then their geometric mean.

    ``relative`` is that time over ours with self-attention pooling. ``gigaflops`` counts the
    products that each side computes, ``Trainer``'s on padding included. A processor with bfloat16
    then races again as a ``stand_in`` for one without.
    """
    rows = _race(device, model, tasks)
    if device.type == "cpu" and native_precision(device) == "bfloat16":
        command = [sys.executable, "-m", __name__, str(torch.get_num_threads()), model, *tasks]
        printed = subprocess.check_output(command, env=os.environ | AVX2_ONLY)
        rows += json.loads(printed.splitlines()[-1])
    return rows


if __name__ == "__main__":
    torch.set_num_threads(int(sys.argv[1]))
    print(json.dumps(_race(torch.device("cpu"), sys.argv[2], sys.argv[3:], stand_in=True)))
