"""A tiny random BERT and made-up GLUE files, for tests that need no network."""

import numpy as np
import pyarrow as pa
import torch
import transformers
from pyarrow import parquet

WORDS = ["red", "green", "blue", "a", "of", "the", "boat", "sky", ",", "."]

# Written out, not read from the loader: these are the columns and files of nyu-mll/glue.
COLUMNS = {
    "cola": ["sentence"],
    "sst2": ["sentence"],
    "rte": ["sentence1", "sentence2"],
    "mrpc": ["sentence1", "sentence2"],
    "stsb": ["sentence1", "sentence2"],
    "qnli": ["question", "sentence"],
    "qqp": ["question1", "question2"],
    "mnli": ["premise", "hypothesis"],
}


def write_model(folder):
    """A two-layer encoder and its tokenizer. Returns the folder as a model's name."""
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    config = transformers.BertConfig(
        vocab_size=len(tokens),
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=16,
        initializer_range=0.1,
    )
    torch.manual_seed(0)
    transformers.BertModel(config).save_pretrained(folder)
    return str(folder)


def write_task(data, task, train_rows=70, **options):
    """Rows whose first word, a colour, gives away the label. Returns the tables by file stem."""
    stems = ["validation_matched", "validation_mismatched"] if task == "mnli" else ["validation"]
    folder = data / "raw" / "glue" / task
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    tables = {}
    for stem, count in {"train": train_rows, **dict(zip(stems, (20, 17), strict=False))}.items():
        labels = random.integers(3 if task in ("mnli", "stsb") else 2, size=count)
        table = {
            column: [
                " ".join([WORDS[label], *random.choice(WORDS[3:], random.integers(1, 8))])
                for label in labels
            ]
            for column in COLUMNS[task]
        }
        table["label"] = labels.astype(np.float32) / 2 if task == "stsb" else labels
        table["idx"] = np.arange(count, dtype=np.int32)
        parquet.write_table(pa.table(table), folder / f"{stem}-00000-of-00001.parquet", **options)
        tables[stem] = table
    return tables


def use_made_up_data(monkeypatch, folder):
    """Look for data in ``folder``, and accept rows that are not the published ones."""
    monkeypatch.setenv("GNAN_DATA", str(folder))
    monkeypatch.setattr("gnan_lib.datasets.glue.pinned", lambda family, task: "unpinned")
