import json
import subprocess

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from text_samples import (
    sentences,
    small_config,
    small_model,
    use_made_up_data,
    write_model,
    write_task,
)
from torch.utils.flop_counter import FlopCounterMode

from gnan_lib.bench import text as benchmark
from gnan_lib.datasets import glue
from gnan_lib.errors import DataError, StudyError
from gnan_lib.nn import text_encoder
from gnan_lib.study.execute import execute
from gnan_lib.study.experiments import text as experiments
from gnan_lib.study.runners import text
from gnan_lib.training import text_data
from gnan_lib.training.runtime import repeatable
from gnan_lib.training.text_step import FineTuner, native_precision

CPU = torch.device("cpu")
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
NO_DROPOUT = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("model"))


@pytest.fixture(autouse=True)
def data(monkeypatch, tmp_path):
    use_made_up_data(monkeypatch, tmp_path)
    write_task(tmp_path, "rte")
    return tmp_path


def spec_for(model, task="rte", pooling="self-attention", **options):
    options = {"epochs": 3, "learning_rate": 0.01, **options}
    (cell,) = experiments.poolings("paper", task, pooling, 1, model, depth=2, **options)
    return cell.runs[0]


def run(spec, device="cpu"):
    with repeatable(spec.seed, torch.device(device), threads=1):
        return text.run(spec, torch.device(device))


def some_batches(model):
    rows = text_data.load_rows("rte", model, 128)["train"]
    return [rows.batch(part) for part in text_data.shuffled_batches(len(rows), 16, 0, 0)]


def test_batches_are_what_the_tokenizer_would_make(model):
    split, tokenizer = glue.load("rte")["train"], text_data.load_tokenizer(model)
    chosen = np.array([9, 69, 0, 33])
    texts = [[column[row] for row in chosen] for column in split.texts]
    expected = tokenizer(*texts, padding=True, truncation=True, max_length=14, return_tensors="pt")
    batch = text_data.Rows(split, tokenizer, 14).batch(chosen)
    assert batch.pop("labels").tolist() == split.labels[chosen].tolist()
    torch.testing.assert_close(batch, dict(expected))


def test_an_epoch_holds_every_row_once_in_an_order_of_its_own():
    orders = [text_data.shuffled_batches(70, 32, *key) for key in [(0, 0), (0, 1), (1, 0)]]
    assert [len(part) for part in orders[0]] == [32, 32, 6]
    assert all(sorted(np.concatenate(order)) == list(range(70)) for order in orders)
    assert len({tuple(order[0]) for order in orders}) == 3


def test_steps_match_trainers(model, tmp_path):
    theirs = transformers.BertForSequenceClassification.from_pretrained(model, **NO_DROPOUT)
    theirs.classifier.weight.data *= 30  # so that clipping matters
    theirs.save_pretrained(tmp_path / "start")
    ours = text_data.load_classifier(str(tmp_path / "start"), pooling="cls")
    batches = some_batches(model)
    tuner = FineTuner(ours, 0.01, len(batches), "float32")
    for batch in batches:
        tuner.step(batch)
    arguments = transformers.TrainingArguments(
        tmp_path / "log",
        learning_rate=0.01,
        num_train_epochs=1,
        per_device_train_batch_size=1,
        train_sampling_strategy="sequential",
        remove_unused_columns=False,
        use_cpu=True,
        save_strategy="no",
        report_to=[],
    )
    transformers.Trainer(theirs, arguments, lambda one: one[0], batches).train()
    for name, weight in theirs.state_dict().items():
        if "key.bias" not in name:  # Its true gradient is zero, and Adam magnifies the rounding.
            torch.testing.assert_close(ours.state_dict()[name], weight, atol=2e-4, rtol=0, msg=name)


@pytest.mark.parametrize("device", DEVICES)
def test_rounded_matrices_train_as_plain_autocast_does(model, device):
    def fresh():
        torch.manual_seed(0)
        return text_data.load_classifier(model, **NO_DROPOUT).to(device)

    # These steps are too small to move a bf16 weight: they add up only in the float32 originals.
    plain, batches = fresh(), some_batches(model)
    tuner = FineTuner(fresh(), 1e-4, 10**9, "bfloat16", max_gradient_norm=0.1)
    optimizer = torch.optim.AdamW(plain.parameters(), 1e-4, weight_decay=0)
    start = plain.blocks()[0].output.dense.weight.detach().clone()
    for batch in batches:
        with torch.autocast(device, torch.bfloat16):
            loss = plain(**batch).loss
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(plain.parameters(), 0.1)
        optimizer.step()
        torch.testing.assert_close(tuner.step(batch), loss.detach(), atol=2e-3, rtol=0)
    change = plain.blocks()[0].output.dense.weight.detach() - start
    rounded = tuner.model.blocks()[0].output.dense.weight
    (original,) = [
        weight
        for weight in tuner.state_dict()["weights"]
        if weight.shape == rounded.shape and torch.equal(weight.bfloat16(), rounded)
    ]
    assert (original - start - change).norm() < 0.05 * change.norm()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("task", "metrics"),
    [
        ("cola", {"matthews"}),
        ("stsb", {"pearson", "spearman"}),
        ("qqp", {"accuracy", "f1"}),
        ("mnli", {"accuracy", "mismatched_accuracy"}),
    ],
)
def test_a_run_learns_and_records_what_figures_need(task, metrics, device, model, data):
    tables = write_task(data, task, train_rows=200)
    outcome = run(spec_for(model, task, epochs=5), device)
    assert set(outcome.metrics) == metrics
    assert min(outcome.metrics.values()) > 0.85
    details = json.loads(json.dumps(outcome.details))
    assert len(details["epochs"]) == 5
    labels = list(tables.values())[1]["label"]
    predictions = np.array(list(details["predictions"]["validation"]), dtype=labels.dtype)
    for name, value in glue.score(task, labels, predictions).items():
        assert value == pytest.approx(outcome.metrics[name], abs=0.02)
    shares = details["attention_after"].values()
    assert np.sum([[s["tokens"], *s["layers"]] for s in shares], 0) == pytest.approx(1, abs=1e-3)
    assert details["attention_after"] != details["attention_before"]


def test_poolings_share_a_seeds_head_batches_and_dropout(model, monkeypatch):
    def last_states(pooling):
        def recorded(*arguments):
            states, received = text_encoder.encode(*arguments)
            seen.append(states)
            return states, received

        monkeypatch.setattr("gnan_lib.nn.text_routes.encode", recorded)
        torch.manual_seed(3)
        classifier, seen = text_data.load_classifier(model, pooling=pooling), []
        tuner = FineTuner(classifier, 0.0, 2, "bfloat16")
        for batch in some_batches(model)[:2]:
            tuner.step(batch)
        assert len(seen) == 2, "The study's steps take the packed route."
        return seen, classifier.classifier.weight

    torch.testing.assert_close(last_states("cls"), last_states("self-attention"), atol=0, rtol=0)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("family", ["mpnet", "deberta-v2", "modernbert"])
def test_encoders_with_no_packed_route_are_fine_tuned_too(family, precision, model):
    tuner = FineTuner(small_model(family, initializer_range=0.1), 0.01, 100, precision)
    batch = some_batches(model)[0]
    losses = [tuner.step(batch) for _ in range(15)]
    assert losses[-1] < losses[0] / 2


def interrupt(spec, device, monkeypatch, steps):
    """Stop a run once it has taken this many steps."""
    step, allowed = FineTuner.step, iter(range(steps))

    def limited(self, batch):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return step(self, batch)

    with monkeypatch.context() as patch:
        patch.setattr(FineTuner, "step", limited)
        with pytest.raises(KeyboardInterrupt):
            run(spec, device)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_an_interrupted_run_resumes_exactly(precision, device, model, monkeypatch):
    monkeypatch.setattr(text, "native_precision", lambda device: precision)
    monkeypatch.setattr(text, "CHECKPOINT_SECONDS", 0)
    spec = spec_for(model, epochs=4, learning_rate=0.002)
    whole = run(spec, device)
    interrupt(spec, device, monkeypatch, steps=7)  # Three steps make an epoch.
    resumed = run(spec, device)
    assert resumed.details == {**whole.details, "resumed_after_epoch": 2}
    assert resumed.precision == precision
    assert not text.checkpoint_path(spec, torch.device(device)).exists()


def test_a_fast_run_writes_no_checkpoint(model, monkeypatch):
    interrupt(spec_for(model), "cpu", monkeypatch, steps=7)
    assert not text.checkpoint_path(spec_for(model), CPU).exists()


def test_a_damaged_checkpoint_is_named(model):
    checkpoint = text.checkpoint_path(spec_for(model), CPU)
    checkpoint.parent.mkdir(parents=True)
    checkpoint.write_bytes(b"half a file")
    with pytest.raises(StudyError, match=checkpoint.name):
        run(spec_for(model))


def test_divergence_is_an_error_not_a_score(model):
    with pytest.raises(StudyError, match="lower the learning rate"):
        run(spec_for(model, learning_rate=1e30))


def test_a_model_that_lacks_encoder_weights_is_refused(model):
    with pytest.raises(DataError, match="lacks 16 encoder weights"):
        text_data.load_classifier(model, num_hidden_layers=3)


def test_a_sentences_record_agrees_with_itself(model):
    (cell,) = experiments.centrality(sentences=[("the boat ,", "sky")], model=model)
    record = execute(cell.runs[0], "cpu")
    assert record.details["tokens"] == ["[CLS]", "the", "boat", ",", "[SEP]", "sky", "[SEP]"]
    weights = np.mean(record.details["centrality"], axis=0)
    np.testing.assert_allclose(np.mean(record.details["attention"], axis=0), weights, atol=2e-4)
    kinds = {"first": [0], "separator": [4, 6], "punctuation": [3], "word": [1, 2, 5]}
    expected = {kind: weights[tokens].sum() for kind, tokens in kinds.items()}
    assert record.metrics == pytest.approx(expected, abs=1e-3)


def test_the_benchmark_races_again_in_float32_where_there_is_bfloat16(model, monkeypatch):
    # The stand-in is a process of its own, which would refuse the made-up rows.
    accept = "import gnan_lib.datasets.glue as glue; glue.pinned = lambda *_: 'unpinned'\n"
    accept += f"import runpy; runpy.run_module({benchmark.__name__!r}, run_name='__main__')"
    start = subprocess.check_output
    monkeypatch.setattr(
        subprocess,
        "check_output",
        lambda command, env: start([command[0], "-c", accept, *command[3:]], env=env),
    )
    rows = pd.DataFrame(benchmark.measure(CPU, model, ["rte"]))
    precisions = dict.fromkeys([native_precision(CPU), "float32"])
    assert rows.precision.tolist() == [each for each in precisions for _ in range(4)]
    assert rows.implementation[:2].tolist() == [next(iter(benchmark.OURS)), benchmark.TRAINER]
    assert rows.relative[1] == pytest.approx(rows.seconds[1] / rows.seconds[0])


@pytest.mark.parametrize("padded", [False, True])
def test_the_benchmark_counts_operations_as_pytorch_does(padded):
    encoder = transformers.AutoModel.from_config(small_config(), attn_implementation="eager")
    batch = sentences((5, 9, 2))
    with FlopCounterMode(display=False) as counter:
        for length in (9, 9, 9) if padded else (5, 9, 2):
            states = torch.randn(1, length, 16, requires_grad=True)
            encoder.encoder(states).last_hidden_state.sum().backward()
    assert benchmark._operations(encoder.config, batch, padded) == counter.get_total_flops()


@pytest.mark.parametrize(
    ("has_it", "limit", "precision"),
    [
        (False, "ALL", "float32"),
        (True, "avx2", "float32"),
        (True, "AVX512_CORE", "float32"),
        (True, "AVX512_CORE_BF16", "bfloat16"),
        (True, "", "bfloat16"),
    ],
)
def test_bfloat16_is_never_emulated(has_it, limit, precision, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: has_it)
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", limit)
    assert native_precision(CPU) == precision
