# %% [markdown]
# # Which layers' attention: Table 3
#
# Self-Attention Pooling always pools the last layer's states, but can weigh them by any layers'
# attention. The paper finds the last layers best. Does the choice matter?

# %% tags=["parameters"]
profile = "published"  # Or "quick" or "paper", with their own values for what you leave alone.
device = "auto"  # Or "cpu", "cuda" or "cuda:1".
tasks = ["cola", "rte", "mrpc"]  # Or "qnli", "sst2", "stsb", "qqp" or "mnli".
seeds = "varies"  # A count, such as 5, or a list. The main claim has more than the other rows.
model = "google-bert/bert-base-cased"  # Any BERT, RoBERTa or DistilBERT.
depth = 12  # The model's number of layers.
epochs = 3  # But 5 on MRPC.
learning_rate = 2e-5

# %% tags=["hide-input"]
from scipy import stats

from gnan_lib.site import theme
from gnan_lib.site.claim_tables import chapter_claims
from gnan_lib.site.page import begin, listed, provenance, say, show
from gnan_lib.site.tables import beside_paper
from gnan_lib.site.text_pooling import attention_by_kind, gain_figure, gain_table, model_note
from gnan_lib.site.theme import title
from gnan_lib.study.experiments import text as experiments
from gnan_lib.study.pooling_gains import ALL, TextScores
from gnan_lib.study.results import collect

given = begin("pooling_text_layers")
options = given.seeds, given.model, given.depth, given.epochs, given.learning_rate
cells = experiments.layer_choice(profile, given.tasks, None, *options)
results = collect(cells, device=device)
scores = TextScores(experiments.TABLE_3, results)

# %% tags=["hide-input"]
shared = scores.ours[ALL].unstack("method").drop(columns="cls").dropna()
if shared.empty or shared.shape[1] < 2:
    say("These runs hold no two choices of layers to compare.")
else:
    means, (noise, freedom) = shared.mean(), scores.noise()
    reading = (
        f"From seed to seed, a gain over CLS pooling has a standard deviation of {noise:.1f}. "
    )
    if not freedom:
        reading = "With no repeated seeds, that gap cannot be told from luck."
    elif means.max() - means.min() <= stats.t.ppf(0.975, freedom) * noise / len(shared) ** 0.5:
        reading += "Noise of that size could make the gap, so these runs rank no layers."
    else:
        reading += (
            "The gap is more than that noise would explain for one pair of choices, but it is the "
            "widest of several: take it as a lead."
        )
    say(
        f"On the {'one seed' if len(shared) == 1 else f'{len(shared)} seeds'} that every choice has, "
        f"averaged over {listed(map(title, scores.columns))}, "
        f"**{title(means.idxmax()).lower()}** scored highest ({means.max():.1f}) and "
        f"{title(means.idxmin()).lower()} lowest ({means.min():.1f}). {reading}"
    )
four, twelve = "layers-9-12", "layers-1-12"
if {four, twelve} <= set(scores.methods) and (lead := scores.gain(four, over=twelve)):
    say(
        f"Seed for seed, the last four layers less all twelve is **{lead:+z.1f}**. The rows below "
        "can order them otherwise, where their means are over different seeds."
    )
say(model_note(results))

# %% [markdown]
# ## Ours beside the paper's
#
# The rows are the last layer, the last three, the last four and all of them. CLS pooling and the last
# four layers are the runs of [Table 1](pooling_text_results). Our copy of the paper gives only CoLA for
# layers 10–12.

# %% tags=["hide-input"]
beside_paper(experiments.TABLE_3, results, "Validation scores.")

# %% [markdown]
# Rows with different numbers of seeds compare badly, so each run is set against the CLS run that had
# its seed.

# %% tags=["hide-input"]
show(
    gain_figure(scores),
    "Table 3 as gains over CLS pooling. Where some rows have several seeds, the grey band shows how far "
    "one seed's gain strays from the mean gain, drawn around zero. From few seeds, its width is "
    "itself a rough estimate.",
    "Dots for each seed's gain over CLS pooling and a cross for the paper's, a row for each choice of "
    "layers and a panel for each metric.",
)
gain_table(scores)

# %% [markdown]
# ## What the choice changes
#
# A choice of layers is a choice of whom to listen to. Averaging the bars of the chosen layers gives the
# share of the sentence vector that comes from each kind of token.

# %% tags=["hide-input"]
# The row that pools by the last four layers, or by all of a shallower model's.
depths = {cell.method: len(cell.runs[0].settings.get("layers", [])) for cell in cells if cell.runs}
method = max((name for name in depths if depths[name] <= 4), key=depths.get)
attention = attention_by_kind(results, method)

kinds = {"word": "Words", "punctuation": "Punctuation", "first": "[CLS]", "separator": "[SEP]"}
shades = [theme.BLUE, theme.SKY, theme.ORANGE, theme.GREY]
stages = {"before": "pretrained", "after": "fine-tuned"}
panels = [(task, moment) for moment in stages for task in attention.task.unique()]
figure, axes = theme.panels(len(panels), len(panels) // 2, 1.9, sharex=True, sharey=True)
for ax, (task, moment) in zip(axes, panels, strict=True):
    panel = attention[(attention.task == task) & (attention.moment == moment)]
    shares = panel.pivot_table("share", "layer", "kind")[list(kinds)].rename(columns=kinds)
    shares.plot.bar(stacked=True, width=0.85, color=shades, lw=0, rot=0, legend=False, ax=ax)
    ax.set(title=f"{title(task)}, {stages[moment]}", xlabel="Layer", ylim=(0, 100))
    ax.set_ylabel("Attention received (%)")
    ticks = sorted({1, *shares.index[::-3]})
    ax.set_xticks([layer - 1 for layer in ticks], ticks)
    ax.minorticks_off()
    ax.grid(False)
theme.legend(figure, axes[0])
show(
    figure,
    "Who receives each layer's attention, on up to 128 validation examples a task. The lower row is "
    f"after fine-tuning with self-attention pooling from {title(method).lower()}.",
    "Stacked bars of the attention received by words, punctuation and the two special tokens, a bar "
    "for each layer, before and after fine-tuning on each task.",
)

# %% [markdown]
# ## Reading the paper's table
#
# The paper compares four choices on the validation sets, one number a cell, and carries one of them
# into Table 1, which reports the same sets. A choice made that way scores too well even if all four are
# equally good. We use its choice as given, and select nothing.
#
# ## The paper's claims
#
# The [scorecard](scorecard) quotes each claim and gives the rule.

# %% tags=["hide-input"]
chapter_claims("pooling_text_layers")

# %% [markdown]
# ## Rerun it
#
# ```bash
# gnan run pooling_text_layers
# gnan run pooling_text_layers -p profile quick  # the tiny BERT, in minutes
# gnan run pooling_text_layers -p seeds 5        # wants a GPU; only the new seeds train
# gnan run pooling_text_layers -p model distilbert/distilbert-base-uncased -p depth 6
# ```

# %% tags=["hide-input"]
say(provenance(results.records()))
