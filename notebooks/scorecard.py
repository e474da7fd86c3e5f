# %% [markdown]
# # The papers' claims
#
# Which of the things that the two papers say do our runs bear out? `gnan claims` prints the same answers.

# %% tags=["hide-input"]
import pandas as pd

from gnan_lib.site import theme
from gnan_lib.site.claim_tables import claim_table, earlier, tally
from gnan_lib.site.page import begin, listed, say
from gnan_lib.site.tables import plain
from gnan_lib.study.claims import PAPERS, claims
from gnan_lib.study.experiments import controls, fair_fight, gnan, graph, repeats, text
from gnan_lib.study.experiments.node_settings import CITATION, GNANS, METHODS, WEBKB
from gnan_lib.study.results import published
from gnan_lib.study.standings import Standings
from gnan_lib.study.superseded import is_superseded

begin()
on_gnan, on_pooling = map(claims, PAPERS)
found = on_gnan + on_pooling
say(f"""
- **Does it reproduce?** Of {len(found)} claims: {tally([claim.reproduces for claim in found])}.
- **Is it robust?** Of the {sum(bool(claim.robust) for claim in found)} that this applies to:
  {tally([claim.robust for claim in found])}.
- For {sum(claim.contradicted for claim in found)}, the paper's own table contradicts its text.

{earlier(found)}
""")

# %% [markdown]
# "Too close to call" is not "false", and for most claims the papers' own experiments were no larger than
# ours. Each claim links to its chapter. This page always reads the published records.
#
# ## GNAN
#
# The paper's GNAN-T row and its ablations appear to come from [a two-hop model](gnan_authors), which is our
# inference from the authors' weights. A claim is about the method as the paper describes it, unless it
# names those weights.

# %% tags=["hide-input"]
claim_table(on_gnan, "The GNAN paper's claims.")

# %% [markdown]
# ## Self-Attention Pooling

# %% tags=["hide-input"]
claim_table(on_pooling, "The pooling paper's claims.")

# %% [markdown]
# ## The rule
#
# Each claim becomes a quantity that ought to lie above a **floor**, which is zero unless the paper's words
# need a margin from us: two points behind for "comparable" or "reaches", and 1 % for "attends". If the text
# gives a size, that is the **claimed** value. The verdict follows from the 95 % interval beside it, and from
# no other claim.
#
# | The interval | Verdict |
# |---|---|
# | Lies above the floor, and reaches any claimed value | Holds |
# | Lies above the floor, but below the claimed value | Holds, but smaller than claimed |
# | Does not lie above the floor, and lies below the floor or the claimed value | Does not hold |
# | Anything else, or there are too few runs for an interval | Too close to call |
# | There are no runs | Not run |
#
# No interval is adjusted for the number of claims, so one verdict in twenty or so may be luck. A forecast of
# the runs that would settle a claim supposes that the mean and the spread stay as they are, and is rough.
# The tests measure the intervals' coverage on simulated data. The rule was fixed before the planned runs
# below, but after the first ones were known.
#
# **Does it reproduce?** The data, splits and baselines are the paper's, and only the seeds are left to
# chance. Runs are paired by split and seed. While a split has one seed, the spread between splits stands in
# for that between seeds, which errs on the wide side. The pooling paper does not publish its random splits,
# so there a new seed draws a new split. Validation accuracy picks between the variants of GNAN.
#
# **Is it robust?** Node classifiers get [the same search](fair_fight), against fewer baselines than the
# paper's eleven; poolings share one untuned recipe. Cornell and Chameleon are replaced by their
# [corrected forms](gnan_datasets), and a band is removed [before training](controls). The interval also
# allows for the luck of the test set: as Nadeau and Bengio (2003) propose where there are several splits,
# and item by item where there is one. Where records cannot pair the items exactly (head ablations,
# Matthews correlation, F1), an approximate upper bound stands in. The question does not apply to matching a
# printed number, to timings, or to fixed weights.
#
# **Several rivals or graphs.** "Beats every baseline" is about the least of the leads, and "ranks second"
# about the second least. Each end of the interval is taken over all of them, with Bonferroni's correction
# for the chances that it had, so the interval need not be centred.
#
# ## The plan
#
# These are the runs that we are committed to, whatever they show. A run counts towards the
# verdicts once the `published` profile asks for it and `data/results` holds it.


# %% tags=["hide-input"]
def progress(cells, datasets, methods, each, counts=lambda spec: True):
    """Runs of today's code, up to ``each`` a cell."""
    results, done = published(cells), 0
    for dataset in datasets:
        for method in methods:
            specs = [record.spec for record in results.records(dataset, method)]
            done += min(each, sum(counts(spec) and not is_superseded(spec) for spec in specs))
    wanted = each * len(datasets) * len(methods)
    return "done" if done == wanted else f"not yet run: {wanted - done:,} of {wanted:,}"


# %% tags=["hide-input"]
pooled, pair = graph.classification(), ["cls", "self-attention"]
tuned_on, tuned = fair_fight.ALL_GRAPHS, fair_fight.ALL_MODELS
plan = {
    "Graph pooling: four methods on four sets, 20 splits × 3": progress(
        pooled, graph.PUBLISHED, graph.METHODS, 60
    ),
    "Its four controls on two sets, 20 splits": progress(
        pooled, graph.CONTROLLED, graph.CONTROLS, 20
    ),
    "CLS and self-attention on CoLA, RTE and MRPC, 6 seeds": progress(
        text.poolings(), text.MAIN_TASKS, pair, 6
    ),
    "Mean and max on CoLA, 5 seeds": progress(text.poolings(), ["cola"], ["mean", "max"], 5),
    "CLS and self-attention on SST-2, 1 seed": progress(text.glue(), ["sst2"], pair, 1),
    "Equal tuning, adding CiteSeer, PubMed, two-hop GNAN, Chebyshev and APPNP, 60 trials": progress(
        fair_fight.searches(), tuned_on, tuned, 1, lambda spec: spec.settings["trials"] >= 60
    ),
    "Table 2 on WebKB, 3 seeds a split": progress(gnan.node_classification(), WEBKB, METHODS, 30),
    "Head ablations, 10 seeds": progress(gnan.head_ablation(), CITATION, GNANS, 10),
    "Band ablations, 10 splits": progress(
        gnan.band_ablation(), WEBKB, ["gnan-t 2", "gnan-k 2"], 10
    ),
    "Retraining without the high band on corrected Cornell, 10 splits": progress(
        controls.controls(graphs="cornell-2022"), ["cornell-2022"], ["without-high"], 10
    ),
    "Sparse against dense attention, 10 runs": progress(
        repeats.sparse_and_dense(), ["cora", "chameleon"], ["gnan-k 10", "gnan-k 100"], 10
    ),
}
plain(
    pd.DataFrame({"Runs or searches": plan}),
    "The plan, for a CPU. A run of an earlier revision does not count.",
)

# %% tags=["hide-input"]
fight = Standings(published(fair_fight.fair_fight()))
best = fight.best_published().figure
scores = (
    f"{fight.means.gcn[name]:.1f} against {best[name]:.1f} on {theme.title(name)}"
    for name in ("chameleon-filtered", "squirrel-filtered")
)
say(
    "The search counts as wide enough once the tuned GCN is within a point of its published figures. "
    f"It has {listed(scores)}."
)

# %% [markdown]
# With a GPU, the plan grows to ten seeds of every text pooling and choice of layers, all four poolings on
# SST-2 with three seeds, and five seeds on STS-B. FRANKENSTEIN, QNLI, QQP and MNLI are outside it:
#
# ```bash
# gnan sweep graph-pooling -p datasets frankenstein
# gnan sweep text-glue -p tasks qnli,qqp,mnli
# ```
