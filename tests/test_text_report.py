"""The text chapters' statements and figures, on records whose answers are known."""

import io

import matplotlib.pyplot as plt
import pytest

from gnan_lib.report import text_centrality, text_figures
from gnan_lib.report import text_results as report
from gnan_lib.study.experiments import text as experiments
from gnan_lib.study.results import Results
from gnan_lib.study.store import Record

METRICS = {"cola": ["matthews"], "rte": ["accuracy"], "mrpc": ["accuracy", "f1"]}
METRICS |= {"stsb": ["pearson"], "qqp": ["accuracy", "f1"]}


def compare(gains, table=experiments.TABLE_1, precisions=None, profile="published", **options):
    """CLS scores 60, 70 and 80 on seeds 0, 1 and 2; other rows add ``gains[row][seed]`` points."""
    cells = table.experiment(profile, **options)

    def record(row, spec):
        score = (60 + 10 * spec.seed + gains.get(row, [0, 0, 0])[spec.seed]) / 100
        metrics = dict.fromkeys(METRICS[spec.dataset], score)
        kinds = ("word", "punctuation", "first", "separator")
        shares = {
            kind: {"tokens": 0.7, "layers": [0.1] * 8 + [0.2, 0.2, 0.2, 0.6]} for kind in kinds
        }
        answers = ["0000", "1100", "0000"][spec.seed][:3] + str(int(row != "cls"))
        details = {"epochs": [metrics], "predictions": {"validation": answers}}
        details |= {"attention_before": shares, "attention_after": shares}
        return Record(spec, metrics, 1, {"precision": (precisions or {}).get(row, "bf16")}, details)

    by_cell = {(c.dataset, c.method): [record(c.method, spec) for spec in c.runs] for c in cells}
    return report.Comparison(table, Results(cells, by_cell))


@pytest.mark.parametrize(
    ("gains", "phrases"),
    [
        # Student's t for three seeds is 4.303, so a deviation of 1 gives ±2.48.
        ([2, 3, 4], ["+3.0 [+0.5, +5.5]", "reports +2.9", "is ahead", "lies within"]),
        ([-1, 0, 1], ["+0.0 [-2.5, +2.5]", "do not establish", "lies above"]),
        ([-5, -4, -3], ["is behind", "lies above"]),
        ([7, 8, 9], ["is ahead", "lies below"]),
    ],
)
def test_the_verdict_follows_the_paired_seeds(gains, phrases):
    verdict = report.verdict(compare({"self-attention": gains})).replace("-0.0", "+0.0")
    assert [phrase for phrase in phrases if phrase not in verdict] == []


def test_one_seed_proves_nothing():
    comparison = compare({"self-attention": [9]}, seeds=1)
    assert "cannot tell a gain from luck" in report.verdict(comparison)
    assert "several seeds" in report.seed_noise(comparison)


def test_a_single_run_is_set_against_its_own_seed_not_the_mean():
    comparison = compare({"mean": [1]})
    assert comparison.gains("mean", comparison.columns) == pytest.approx([1])
    assert "+1.0 (+2.7)" in report.gain_table(comparison, "").data


def test_runs_at_different_precisions_are_not_paired():
    assert "no pair" in report.verdict(compare({}, precisions={"cls": "float32"}))


def test_the_smaller_statements():
    comparison = compare({"self-attention-sum": [-5, -4, -3]})
    assert "60.0–80.0 in RTE accuracy" in report.seed_noise(comparison)
    assert "below ours in CoLA Matthews (56.5)" in report.seed_noise(comparison)
    assert "is the worse" in report.literal_sum(comparison)
    assert "25.0 % against 33.3 % on RTE" in report.changed_answers(comparison.results)
    assert "70 % of the tokens, and get 30 %" in report.where_the_weight_goes(comparison.results)


@pytest.mark.parametrize(("lead", "phrase"), [(4, "rank no layers"), (5, "take it as a lead")])
def test_layers_are_ranked_only_beyond_the_noise(lead, phrase):
    comparison = compare({"layers-12": [lead], "layers-9-12": [0, 1, 2]}, experiments.TABLE_3)
    verdict = report.layer_verdict(comparison)
    assert f"**layer 12** scored highest ({60 + lead:.1f})" in verdict
    assert phrase in verdict
    assert report.last_four_layers(comparison.results) == "layers-9-12"


def test_the_overall_score_takes_the_papers_columns_that_have_runs():
    comparison = compare({}, experiments.TABLE_4, tasks="rte,qqp")
    assert comparison.columns == [("rte", "accuracy"), ("qqp", "accuracy")]
    assert f"{(65.7 + 90.7) / 2:.1f}" in report.score_table(comparison).data


def test_a_page_says_when_the_model_is_not_the_papers():
    assert "tiny" in report.model_note(compare({}, profile="quick").results)
    note = report.model_note(compare({}, model="<b>[x](y)*").results)
    assert "do not test the paper's" in note
    assert not set("<[") & set(note)


def test_the_gain_figure_draws_each_seed_and_the_paper():
    figure = text_figures.gains(compare({"self-attention": [2, 3, 4]}, tasks="rte"))
    drawn = {
        line.get_marker(): list(line.get_xdata())
        for line in figure.axes[0].lines
        if line.get_ydata()[0] == 2
    }
    plt.close(figure)
    assert drawn == {
        "o": pytest.approx([2, 3, 4]),
        "|": pytest.approx([3]),
        "x": pytest.approx([4]),
    }


@pytest.mark.parametrize("draw", [text_centrality.flow, text_centrality.by_layer])
def test_a_readers_tokens_are_drawn_as_text(draw):
    tokens = ["<s>", r"$\oops$"]
    details = {"tokens": tokens, "layers": [1], "centrality": [[0.3, 0.7]]}
    details["attention"] = [[0.2, 0.8], [0.4, 0.6]]
    figure = draw(Record(experiments.centrality()[0].runs[0], {}, 1, {}, details))
    figure.savefig(io.BytesIO(), dpi=30)  # Invalid mathematics would raise here.
    assert tokens in [
        [label.get_text() for label in axis.get_xticklabels()] for axis in figure.axes
    ]
    plt.close(figure)
