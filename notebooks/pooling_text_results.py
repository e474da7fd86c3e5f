# %% [markdown]
# # Sentence classification: Tables 1 and 4
#
# Does weighing tokens by the attention they receive classify sentences better than BERT's usual CLS
# pooling, by more than a change of seed would?

# %% tags=["parameters"]
profile = "published"  # Or "quick" or "paper", with their own values for what you leave alone.
device = "auto"  # Or "cpu", "cuda" or "cuda:1".
tasks = ["cola", "rte", "mrpc"]  # Table 1's.
glue_tasks = ["cola", "rte", "mrpc", "stsb"]  # Table 4's. Or "qnli", "sst2", "qqp" or "mnli".
seeds = "varies"  # A count, such as 5, or a list. The main claim has more than the other rows.
model = "google-bert/bert-base-cased"  # Any BERT, RoBERTa or DistilBERT.
depth = 12  # The model's number of layers.
epochs = 3  # But 5 on MRPC.
learning_rate = 2e-5

# %% tags=["hide-input"]
from itertools import combinations

import numpy as np
import pandas as pd
import seaborn as sns

from gnan_lib.site import theme
from gnan_lib.site.claim_tables import chapter_claims
from gnan_lib.site.page import begin, listed, provenance, say, show
from gnan_lib.site.tables import beside_paper, plain
from gnan_lib.site.text_pooling import attention_by_kind, gain_figure, gain_table, model_note
from gnan_lib.site.theme import colour, title
from gnan_lib.study.experiments import text as experiments
from gnan_lib.study.pooling_gains import ALL, TextScores
from gnan_lib.study.results import collect

given = begin("pooling_text_results")
shared = "seeds", "model", "depth", "epochs", "learning_rate"
options = {name: getattr(given, name) for name in shared}
results = collect(experiments.poolings(profile, given.tasks, **options), device=device)
scores = TextScores(experiments.TABLE_1, results)


# %% tags=["hide-input"]
def evidence(gain):
    basis = "one seed" if gain.n == 1 else f"mean of {gain.n} paired seeds, with its 95 % interval"
    return f"**{gain:+.1f}** points ({basis})"


gain, claimed = scores.gain("self-attention"), scores.paper_gains().loc["self-attention", ALL]
if gain is None:
    text = "These runs hold no pair of self-attention and CLS pooling to compare."
else:
    text = (
        f"Averaged over {listed(map(title, scores.columns))}, self-attention pooling differs from "
        f"CLS pooling by {evidence(gain)}."
    )
    if pd.notna(claimed):
        text += f" The paper reports {claimed:+.1f}."
    if gain.n == 1:
        text += " One seed cannot tell a gain from luck."
    elif gain.excludes_zero:
        text += f" It is {'ahead' if gain.mean > 0 else 'behind'} by more than seeds explain."
    else:
        text += " The interval includes zero, so these runs do not establish a gain."
    if gain.n > 1 and pd.notna(claimed):
        side = "above" if claimed > gain.high else "below" if claimed < gain.low else "within"
        text += f" The paper's figure lies {side} the interval."
say(text)
say(model_note(results))

# %% [markdown]
# ## Table 1, ours beside the paper's
#
# CoLA asks whether a sentence is grammatical, RTE whether one text implies another, and MRPC whether two
# sentences say the same. Each run fine-tunes the whole model on the full training set, and is scored on
# the validation set after its last epoch. Nothing was tuned. The published runs take the settings of the
# transformers example that the paper names, and score tokens by [the last four layers](pooling_text_layers).

# %% tags=["hide-input"]
beside_paper(experiments.TABLE_1, results, "Validation scores.")

# %% tags=["hide-input"]
cls = scores.ours.loc["cls", scores.columns].agg(["min", "max", "count"]).T.round(1)
cls = cls.assign(paper=scores.paper.loc["cls"]).query("count > 1").rename(title)
ranges = listed(f"{row.min:.1f}–{row.max:.1f} in {row.Index}" for row in cls.itertuples())
outside = [
    f"{'below' if row.paper < row.min else 'above'} ours in {row.Index} ({row.paper:.1f})"
    for row in cls.query("paper < min or paper > max").itertuples()
]
if cls.empty:
    say("It takes several seeds of CLS pooling to show how much the seed alone matters.")
else:
    paper = f" The paper's CLS row is {listed(outside)}." if outside else ""
    say(f"With nothing changed but the seed, CLS pooling scores {ranges}.{paper}")

# %% [markdown]
# ## The gain beside the noise
#
# The paper gives one number a cell and no spread. Here, runs that share a seed start from the same head
# and see the same batches and the same dropout masks, so we subtract them seed by seed. The intervals
# cover the luck of training alone. They leave out the luck of the validation sets, which are small:
# RTE's has 277 examples, so three answers move it by a point.

# %% tags=["hide-input"]
show(
    gain_figure(scores),
    "Right of the line, a pooling beats CLS pooling under the same seed. Where there are several seeds, "
    "the grey band shows how far one seed's gain strays from the mean gain, drawn around zero: a single "
    "run inside it is no evidence. From few seeds, its width is itself a rough estimate.",
    "Dots for each seed's gain over CLS pooling and a cross for the paper's, a panel for each metric.",
)
gain_table(scores)


# %% tags=["hide-input"]
def answers(task, method):
    """Validation answers by seed and precision. Classes are stored as a string of digits."""
    return {
        (run.spec.seed, run.environment["precision"]): np.array(list(classes))
        for run in results.records(task, method)
        if isinstance(classes := run.details["predictions"]["validation"], str)
    }


shares = []
for task in results.frame.dataset.unique():
    base, ours = answers(task, "cls"), answers(task, "self-attention")
    by_pooling = [ours[key] != base[key] for key in ours if key in base]
    by_seed = [first != second for first, second in combinations(base.values(), 2)]
    if by_pooling and by_seed:
        pooling, seed = 100 * np.mean(by_pooling), 100 * np.mean(by_seed)
        shares.append(f"{pooling:.1f} % against {seed:.1f} % on {title(task)}")
if shares:
    say(
        "Going from CLS to self-attention pooling changes some validation answers, and so does "
        f"keeping CLS pooling and changing the seed. The shares are {listed(shares)}."
    )

# %% [markdown]
# ## Does the scale matter?
#
# Read literally, the paper's formula sums to a vector as many times larger than a mean as the text has
# tokens. That pushes the tanh which follows towards its flat ends. Our default
# [divides by the sum](pooling_text_method); the paper does not say whether its code does.

# %% tags=["hide-input"]
over_cls = scores.gain("self-attention-sum")
over_normalised = scores.gain("self-attention-sum", over="self-attention")
if over_cls and over_normalised:
    order = (
        f"The literal sum is the {'better' if over_normalised.mean > 0 else 'worse'} of the two."
    )
    say(
        f"The literal sum differs from CLS pooling by {evidence(over_cls)}, and from the "
        f"normalised form by {over_normalised:+.1f}. "
        + (order if over_normalised.excludes_zero else "These runs cannot order the two forms.")
    )
else:
    say("These runs do not compare the literal sum with its normalised form.")

# %% tags=["hide-input"]
first_metric = dict(column.split() for column in reversed(scores.columns))
curves = pd.DataFrame(
    {"task": task, "method": method, "epoch": epoch, "score": 100 * found[first_metric[task]]}
    for (task, method), records in results.by_cell.items()
    if task in first_metric
    for record in records
    for epoch, found in enumerate(record.details["epochs"], 1)
)
figure, axes = theme.panels(len(first_metric), columns=4, height=2.5)
for ax, (task, panel) in zip(axes, curves.groupby("task", sort=False), strict=True):
    for method, curve in panel.groupby("method", sort=False):
        style = {"color": colour(method), "label": title(method), "err_kws": {"linewidth": 0}}
        sns.lineplot(
            curve,
            x="epoch",
            y="score",
            errorbar=("pi", 100),
            marker="o",
            legend=False,
            ax=ax,
            **style,
        )
    ax.set(title=title(f"{task} {first_metric[task]}"), xlabel="Epoch", ylabel="")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
axes[0].set_ylabel("Validation score (%)")
theme.legend(figure, axes[0])
show(
    figure,
    "Validation scores after each epoch: the mean over seeds, with their range shaded. The tables "
    "report the last point, never the best.",
    "Curves of validation score against epoch, a line for each pooling and a panel for each task.",
)

# %% [markdown]
# ## What gets pooled
#
# The paper credits its gain to relations among ordinary words. The rest of the weight goes to
# `[CLS]`, `[SEP]` and punctuation. On up to 128 validation examples a task:

# %% tags=["hide-input"]
words = attention_by_kind(results, "self-attention").query("kind == 'word' and pooled")
weight = words.pivot_table("share", "task", "moment", sort=False)
weight["tokens"] = words.groupby("task").tokens.mean()
say(
    "\n".join(
        f"- {title(task)}: words are {row.tokens:.0f} % of the tokens, and get {row.before:.0f} % "
        f"of the pooling weight before fine-tuning and {row.after:.0f} % after."
        for task, row in weight.iterrows()
    )
)

# %% [markdown]
# ## Table 4, the rest of GLUE
#
# STS-B is a regression, scored by Pearson's correlation. For MNLI we take the paper's number to be the
# accuracy on the matched validation set; a run records the mismatched one too.

# %% tags=["hide-input"]
glue = collect(experiments.glue(profile, given.glue_tasks, **options), device=device)
beside_paper(
    experiments.TABLE_4,
    glue,
    "Validation scores. The tasks of Table 1 share its runs.",
    fill_with="gnan run pooling_text_results -p profile paper (hours on a GPU).",
)

# %% tags=["hide-input"]
overall = TextScores(experiments.TABLE_4, glue)
by_method = overall.ours[ALL].groupby("method", sort=False)
table = pd.DataFrame({"Ours": by_method.mean(), "The paper's": overall.paper[ALL]})
table = table.map("{:.1f}".format, na_action="ignore")
table.insert(1, "Seeds", by_method.count())
plain(
    table.rename(title).rename_axis(None),
    f"The mean of {listed(map(title, overall.columns))}, in percent, for us and for the paper "
    "alike. Ours uses the seeds that all these columns have.",
)

# %% [markdown]
# ## What differs from the paper
#
# - **Several seeds** for the main claim, where the paper reports one number.
# - **The baseline is trained here.** The paper's CLS row equals, on all eight tasks, the single-run
#   numbers in the README of transformers' text-classification example. Its gains may therefore compare
#   runs made with different seeds, software and hardware.
# - **The layers were fixed beforehand.** The paper [chose them](pooling_text_layers) on the validation
#   sets that it reports, which flatters its self-attention row.
# - **Precision.** We train in bfloat16 where the hardware has it, with float32 weights in the optimiser.
# - **Padding** is never computed. Which examples share a batch is unchanged.
#
# ## The paper's claims
#
# The [scorecard](scorecard) quotes each claim and gives the rule.

# %% tags=["hide-input"]
chapter_claims("pooling_text_results")

# %% [markdown]
# ## Rerun it
#
# BERT-base wants a GPU: on two processor cores the published runs take hours. An interrupted run
# resumes from its last epoch.
#
# ```bash
# gnan run pooling_text_results
# gnan run pooling_text_results -p profile quick     # the tiny BERT, in minutes
# gnan sweep text --afresh --store again             # every published text run again
# gnan run pooling_text_results --store again        # those beside the published ones
# gnan sweep text-poolings -p tasks rte -p seeds 10  # more seeds; only the new ones train
# gnan sweep text-glue -p tasks sst2                 # one of the large tasks
# ```

# %% tags=["hide-input"]
say(provenance(results.records() + glue.records()))
