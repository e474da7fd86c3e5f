"""A BERT-base fine-tuning step: ours beside transformers' ``Trainer``, on the same batches.

``Trainer`` runs its own loop on ``BertForSequenceClassification``. After each of its steps a
callback gives ours a turn, so a slow spell of the machine hits both. Data loading is not timed.
"""

import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from transformers import (
    AutoModelForSequenceClassification,
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

from gnan_lib.bench.timing import seconds
from gnan_lib.study.experiments.text import BERT, MAIN_TASKS
from gnan_lib.training.text_data import load_classifier, load_rows, shuffled_batches
from gnan_lib.training.text_step import Batch, FineTuner, native_precision

OURS = {"gnan-lib, self-attention pooling": "self-attention", "gnan-lib, CLS pooling": "cls"}
TRAINER = "Trainer, dynamic padding, output_attentions"
SCRIPT = "Trainer, example script's defaults"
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


def _batches(
    model: str, tasks: Sequence[str], steps: int, width: int | None
) -> tuple[list[str], list[Batch]]:
    """Steps of warm-up, whose task is "", then the first batches of a real run of each task."""
    names: list[str] = []
    batches: list[Batch] = []
    for task in tasks:
        rows = load_rows(task, model, _MAX_LENGTH)["train"]
        for part in shuffled_batches(len(rows), _BATCH, seed=0, epoch=0)[:steps]:
            names.append(task)
            batches.append(rows.batch(part, width))
    largest = max(batches, key=lambda batch: batch["input_ids"].numel())
    return ["", *names], [largest, *batches]


def measure(
    device: torch.device, model: str = BERT, tasks: Sequence[str] = MAIN_TASKS
) -> list[dict[str, Any]]:
    """Mean seconds a step for each task, then their geometric mean.

    ``relative`` is that time over ours with self-attention pooling.
    """
    precision = native_precision(device)
    steps, script_steps = (5, 1) if device.type == "cpu" else (30, 10)
    laps: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    names, batches = _batches(model, tasks, steps, None)
    tuners = {}
    for name, pooling in OURS.items():
        classifier = load_classifier(model, pooling=pooling).to(device)
        tuners[name] = FineTuner(classifier, _LEARNING_RATE, len(batches), precision)

    def take_turns(step: int, elapsed: float) -> None:
        laps[TRAINER][names[step]].append(elapsed)
        for name in list(tuners)[:: 1 if step % 2 else -1]:  # Neither is always the first.
            work = partial(tuners[name].step, batches[step])
            laps[name][names[step]].append(seconds(work, device))

    load = partial(AutoModelForSequenceClassification.from_pretrained, model)
    rival = load(attn_implementation="eager", output_attentions=True)
    _train(rival, batches, precision, _Stopwatch(device, take_turns))
    tuners.clear()

    # The script pads every batch to one shape, so few steps time it well.
    names, batches = _batches(model, tasks, script_steps, _MAX_LENGTH)
    stopwatch = _Stopwatch(device, lambda step, elapsed: laps[SCRIPT][names[step]].append(elapsed))
    _train(load(), batches, "float32", stopwatch)

    rivals = [*OURS, TRAINER, SCRIPT]
    means = {task: {name: statistics.fmean(laps[name][task]) for name in rivals} for task in tasks}
    means["geometric mean"] = {
        name: statistics.geometric_mean(means[task][name] for task in tasks) for name in rivals
    }
    return [
        {
            "work": work,
            "implementation": name,
            "precision": "float32" if name == SCRIPT else precision,
            "seconds": times[name],
            "relative": times[name] / times[rivals[0]],
        }
        for work, times in means.items()
        for name in rivals
    ]
