import numpy as np
import pyarrow as pa
import pytest
import requests
from pyarrow import parquet
from text_samples import COLUMNS, use_made_up_data, write_task

from gnan_lib.datasets import glue
from gnan_lib.errors import DataError

TRAIN = "raw/glue/cola/train-00000-of-00001.parquet"


@pytest.fixture
def data(monkeypatch, tmp_path):
    use_made_up_data(monkeypatch, tmp_path)
    return tmp_path


@pytest.mark.parametrize("task", COLUMNS)
def test_every_task_loads_its_columns_and_splits(task, data):
    tables = write_task(data, task)
    splits = glue.load(task)
    assert list(splits) == ["train", "validation", "mismatched"][: len(tables)]
    for split, table in zip(splits.values(), tables.values(), strict=True):
        assert split.texts == tuple(table[column] for column in COLUMNS[task])
        np.testing.assert_array_equal(split.labels, table["label"], strict=True)


@pytest.mark.parametrize(
    ("task", "sizes"),
    [
        ("cola", [8551, 1043]),
        ("rte", [2490, 277]),
        ("mrpc", [3668, 408]),
        ("stsb", [5749, 1500]),
        ("sst2", [67349, 872]),
    ],
)
def test_the_real_files_have_their_published_sizes(task, sizes, needs_data):
    needs_data(f"glue/{task}")
    assert [len(split.labels) for split in glue.load(task).values()] == sizes


def test_the_fingerprint_follows_rows_not_bytes(data):
    def written(**options):
        write_task(data, "rte", **options)
        return glue.content_fingerprint(glue.load("rte"))

    assert written(compression="gzip") == written(compression="none") != written(train_rows=71)


def test_other_rows_than_the_published_are_refused(monkeypatch, tmp_path):
    monkeypatch.setenv("GNAN_DATA", str(tmp_path))
    write_task(tmp_path, "cola")
    with pytest.raises(DataError, match="does not hold the published data set"):
        glue.load("cola")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"text": ["a"], "label": [0]}, "columns sentence and label"),
        ({"sentence": ["a"], "label": [-1]}, "withheld"),
        ({"sentence": ["a", None], "label": [0, 1]}, "missing values"),
        (None, "not a GLUE file"),
    ],
)
def test_bad_files_are_explained(table, message, data):
    write_task(data, "cola")
    if table:
        parquet.write_table(pa.table(table), data / TRAIN)
    else:
        (data / TRAIN).write_bytes((data / TRAIN).read_bytes()[:100])
    with pytest.raises(DataError, match=message):
        glue.load("cola")


def test_offline_it_names_the_files_to_fetch(data, monkeypatch):
    def offline(*_, **__):
        raise requests.ConnectionError

    monkeypatch.setattr(requests, "get", offline)
    with pytest.raises(DataError, match=r"nyu-mll/glue/resolve/\w{40}/mnli/validation_mismatched"):
        glue.load("mnli")


def test_an_unknown_task_is_refused():
    with pytest.raises(ValueError, match="Unknown GLUE task 'wnli'"):
        glue.load("wnli")


def test_metrics_match_their_formulas():
    # Three true positives, two true negatives, one false positive and two false negatives.
    labels, predictions = np.array([1, 1, 1, 0, 0, 0, 1, 1]), np.array([1, 1, 1, 0, 0, 1, 0, 0])
    assert glue.score("mrpc", labels, predictions) == pytest.approx(
        {"accuracy": 5 / 8, "f1": 6 / 9}
    )
    matthews = (3 * 2 - 1 * 2) / np.sqrt(4 * 5 * 3 * 4)
    assert glue.score("cola", labels, predictions) == pytest.approx({"matthews": matthews})
    scores = glue.score("stsb", np.array([0.0, 1, 2]), np.array([0.0, 1, 5]))
    assert scores == pytest.approx({"pearson": 5 / np.sqrt(2 * 14), "spearman": 1})
