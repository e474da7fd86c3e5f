# %% [markdown]
# # GNAN+, a model of our own
#
# [The controls](controls) show where GNAN falls short. What does a model score that keeps only what this
# study found to work? **GNAN+ is ours, not the paper's**, and it appears in none of the paper's tables.

# %% tags=["parameters"]
profile = "published"  # Or "quick" or "paper", with their own values for what you leave alone.
device = "auto"  # Or "cpu", "cuda" or "cuda:1".
# fmt: off
graphs = ["cornell", "texas", "wisconsin", "cornell-2022", "chameleon", "chameleon-filtered",
          "squirrel-filtered", "actor", "minesweeper", "cora"]
ingredients = ["own-path", "two-hops", "evenness", "signature", "gains", "smoothing", "residuals",
               "normalisation", "shared-weights"]
# fmt: on
unseen = ["citeseer", "pubmed", "physics"]  # Graphs that no search sees: the defaults alone run.
trials = 20  # A search.
runs = 10  # A cell. The published ablation and the largest graphs have fewer.

# %% tags=["hide-input"]
import pandas as pd
from IPython.display import display

from gnan_lib.choices import names
from gnan_lib.nn.ingredients import INGREDIENTS
from gnan_lib.site import headlines, theme
from gnan_lib.site.page import begin, listed, provenance, say, show
from gnan_lib.site.tables import marked_up, plain, shaded, spread
from gnan_lib.site.theme import title
from gnan_lib.study.experiments import fair_fight as experiments
from gnan_lib.study.experiments.gnan import node_classification
from gnan_lib.study.experiments.node_settings import BASELINES
from gnan_lib.study.results import collect, published
from gnan_lib.study.standings import Standings

given = begin("gnan_plus")
PLUS = "gnan-plus"
plan = {"graphs": given.graphs, "trials": given.trials, "runs": given.runs}
collect(experiments.searches(profile, **plan), device=device)
tuned = collect(experiments.fair_fight(profile, **plan), device=device)
fight = Standings(tuned)

rival = fight.ranks[fight.baselines.columns].idxmin()
best_rival = fight.means.drop(columns=PLUS).idxmax(axis=1)
leads = {graph: fight.lead(graph, PLUS, other) for graph, other in best_rival.items()}
behind = [f"{title(graph)} ({lead.mean:+.1f})" for graph, lead in leads.items() if lead.mean < -1]
say(
    f"With the same search budget, GNAN+ has a mean rank of **{fight.ranks[PLUS]:.1f}** among "
    f"{len(fight.ranks)} methods, where the best baseline, {title(rival)}, has "
    f"{fight.ranks[rival]:.1f}. Averaged over graphs, it scores "
    f"**{fight.overall_lead(PLUS, 'gnan-k'):+.1f}** points against GNAN-K and "
    f"**{fight.overall_lead(PLUS, rival):+.1f}** against {title(rival)}, with 95 % intervals. "
    f"It is ahead of each graph's best rival, or within a point, on **{len(leads) - len(behind)} of "
    f"{len(leads)}**" + (f", and misses that on {listed(behind)}." if behind else ".")
)

# %% tags=["hide-input"]
figure, (ax,) = theme.panels(1, height=0.8 + 0.26 * len(leads))
ax.axvspan(-1, 1, color=theme.GREY, alpha=0.2, linewidth=0)
ax.axvline(0, color=theme.GREY, linewidth=0.8)
for graph, (mean, low, high, _) in leads.items():
    row = f"{headlines.graph_title(fight, graph)}, against {title(best_rival[graph])}"
    ax.plot([low, high], [row] * 2, color=theme.colour(PLUS))
    ax.plot(mean, row, "o", color=theme.colour(PLUS))
ax.set(xlabel="GNAN+'s lead in test score (points)", ylim=(len(leads) - 0.5, -0.5))
show(
    figure,
    "GNAN+ against whichever tuned rival has the best test score on each graph, with paired 95 % "
    "intervals. The band is a point either way.",
    "A dot and an interval for each graph, round a vertical line at zero.",
)

# %% [markdown]
# [A fair fight](fair_fight) has every score.
#
# ## The model
#
# GNAN+ has **no learned filter and no attention**. The weights behind the paper's own table
# [reach two hops](gnan_authors), so its two heads are the fixed filters $1 - \lambda$ and $(1 - \lambda)^2$.
# With $\hat A = D^{-1/2} A D^{-1/2}$, they are $P_1 = \hat A$, and $P_2 = \hat A^2$ without its diagonal.
# A node has a path of its own beside them:
#
# $$
# X' = \mathrm{ReLU}\Bigl(\mathrm{norm}\bigl(X U + b + [\,\gamma_1 P_1 X W \,\Vert\, \gamma_2 P_2 X W\,] + X\bigr)\Bigr).
# $$
#
# - **The first layer** has no residual $X$. It reads the node's *signature* instead: the logarithms of its
#   degree, of its row sum in $\hat A$, and of a random walk's chance of being back after two and three steps.
# - **Evenness** keeps a mean over many neighbours from fading. In the first layer, each head's rows are
#   divided by the length of that row of $\hat A$, and the head is scaled to the size of the features.
# - **Later layers share** $U$, $b$ and $W$, so depth adds reach without adding weights.
# - **The gains** $\gamma$ are set once, from the training labels. For each head, a permutation test asks how
#   far the classes' mean inputs differ, and the gain is the square of that $z$-score over the largest one.
#   The first layer's own path and the signature get gains in the same way. None falls below $n / (n + 100F)$,
#   for $n$ training nodes and $F$ features, because a linear test misses features that matter only jointly.
# - **Smoothing** is set once too. If $h$ is the homophily among training nodes, from 0 by chance to 1, the
#   logits $Z$ take four steps $S \leftarrow (1 - h) Z + h \hat A S$, with self-loops, as in APPNP. The heads
#   then have less to do, and their gains are multiplied by $1 - h$.
# - **Direction and weights** are read only if such a test finds that they bear on the labels. With
#   direction, the heads are a node's sources and its targets.

# %% tags=["hide-input"]
PARTS = ["Own features", "Signature", "One hop", "Two hops", "Smoothing h"]
gains = pd.DataFrame(
    [[*r.details["gains"][:4], r.details["smoothing"]] for r in tuned.records(method=PLUS)],
    [title(r.spec.dataset) for r in tuned.records(method=PLUS)],
    PARTS,
)
gains = gains.groupby(level=0, sort=False).mean()
caption = "The first layer's gains and the smoothing that the training labels set, over runs."
plain(gains.map("{:.2f}".format), caption)

# %% [markdown]
# ## Beside the best published figures

# %% tags=["hide-input"]
best, rows = fight.best_published(), {}
for graph, theirs, by in best.itertuples():
    ours = fight.score(graph, PLUS)
    rows[headlines.graph_title(fight, graph)] = {
        "GNAN+": f"{ours:.1f} (n = {ours.n})",
        "Our best baseline": f"{fight.baselines.loc[graph].max():.1f}",
        "Best published": f"{theirs:.1f}",
        "By": by,
        "GNAN+ − published": f"{ours.mean - theirs:+.1f}",
    }
if rows:
    caption = "Our test scores, with 95 % intervals, beside others' figures for the same splits."
    display(plain(pd.DataFrame(rows).T, caption))
    reached = fight.means.loc[best.index].ge(best.figure, axis=0)
    missed = [title(graph) for graph in best.index[~reached[PLUS]]]
    say(
        f"GNAN+ reaches the published figure on **{reached[PLUS].sum()} of {len(best)}**, and our "
        f"best baseline on {reached[fight.baselines.columns].any(axis=1).sum()}."
        + (f" GNAN+ misses it on {listed(missed)}." if missed else "")
    )
else:
    say("We list no published figure for these graphs.")

# %% [markdown]
# The tuned GCN's figures are from Luo et al. (2024), and the others from Table 3 of Luan et al. (2022).
# Each is the best of many methods, tuned by their authors with other budgets than ours, and a short search
# need not find the best that a model can do. We set the Cornell figure beside the 2020 graph.
#
# ## What each ingredient is worth


# %% tags=["hide-input"]
def change(graph, name):
    if not ablated.records(graph, name):
        return "not&nbsp;run"
    if ablated.records(graph, name) == ablated.records(graph, PLUS):
        return "–"
    lead = without.lead(graph, name, PLUS)
    return f"<b>{shaded(lead.mean)}</b>" if lead.excludes_zero else shaded(lead.mean)


cells = experiments.plus_ablation(profile, ingredients=given.ingredients, **plan)
ablated = collect(cells, device=device)
without = Standings(ablated)
labels = {
    name: f"No {name.replace('-', ' ')}" for name in INGREDIENTS if name in without.means.columns
}
columns = {
    f'{title(graph)}<sub class="runs">&nbsp;{len(ablated.records(graph, PLUS))}</sub>': {
        label: change(graph, name) for name, label in labels.items()
    }
    for graph in without.means.index
}
marked_up(
    pd.DataFrame(columns),
    "The change in test score, in points, when GNAN+ is retrained without one ingredient. "
    "Orange says that the ingredient helped. Bold changes have a paired 95 % interval that "
    "excludes zero. A dash says that the chosen settings never used it. Subscripts count runs.",
)

# %% tags=["hide-input"]
lines = []
for name, label in labels.items():
    graph = (without.means[name] - without.means[PLUS]).idxmin()
    lead = without.lead(graph, name, PLUS)
    noise = "clear of the noise" if lead.excludes_zero else f"within the noise of {lead.n} runs"
    cost = f"costs most on {title(graph)}, **{lead.mean:+.1f}**, which is {noise}"
    cost = cost if lead.mean < 0 else "costs nothing"
    lines.append(f"- **{label}.** {INGREDIENTS[name]}. That {cost}.")
say("\n".join(lines))
if left_out := [title(graph) for graph in fight.means.index.difference(without.means.index)]:
    say(f"To save time, the ablation leaves out {listed(left_out)}, and some splits of others.")

# %% [markdown]
# Each ablation keeps the settings that were chosen for the whole model, and the list names each
# ingredient's best graph. Both favour the whole model.
#
# ## With direction
#
# The comparison above makes every graph undirected. Chameleon's files list links from page to page, so here
# the two methods that can read direction are searched again on those. The GCN becomes Dir-GNN (Rossi et al.,
# 2023), and its search also chooses between a node's sources, its targets and both.

# %% tags=["hide-input"]
directed = []
if "chameleon" in fight.means.index:
    collect(experiments.directed_searches(profile, given.trials), device=device)
    one_way = collect(experiments.plus_direction(profile, given.trials, given.runs), device=device)
    directed, as_listed = one_way.records(), Standings(one_way).scores
    rows = {
        title(method): {"Undirected": spread(fight.scores[graph, method]), "As listed": spread(own)}
        for (graph, method), own in as_listed.items()
    }
    caption = "Test accuracy on Chameleon in percent, with the standard deviation and run count."
    display(marked_up(pd.DataFrame(rows).T, caption))
else:
    say("Add `chameleon` to the graphs for this table.")

# %% [markdown]
# **Chameleon's duplicate nodes leak test labels** (Platonov et al., 2023): copies of a page have the same
# label and the same outgoing links, and direction makes them easier to match. So this table shows that
# direction is read, and not that it would help as much on your graph.
#
# ## With no settings
#
# `fit(data, method="gnan-plus")` has one set of defaults for every graph.

# %% tags=["hide-input"]
more = names(given.unseen or ([] if profile == "quick" else unseen))
cells_untuned = experiments.plus_defaults(profile, [*fight.means.index, *more], given.runs)
untuned = collect(cells_untuned, device=device)
defaults = Standings(untuned)
table_2 = Standings(published(node_classification(methods=BASELINES)))
rows = {}
for graph in defaults.means.index:
    sources = {"tuned": fight, "Table 2": table_2, "untuned": defaults}
    kind = next((name for name in sources if graph in sources[name].means.index), "")
    others = sources[kind].means.loc[graph].drop(PLUS, errors="ignore").dropna()
    rows[headlines.graph_title(defaults, graph)] = {
        "Defaults": spread(defaults.scores[graph, PLUS]),
        "After a search": spread(fight.scores[graph, PLUS]) if kind == "tuned" else "–",
        "Best rival": f"{others.max():.1f} ({title(others.idxmax())}, {kind})",
    }
caption = "GNAN+'s test score in percent, with the standard deviation and the number of runs."
display(marked_up(pd.DataFrame(rows).T, caption))
gaps = (defaults.means[PLUS] - fight.means[PLUS]).dropna()
say(
    f"Against its own search, the defaults score **{gaps.mean():+.1f}** points on average. They do "
    f"worst on {title(gaps.idxmin())} ({gaps.min():+.1f})."
)

# %% [markdown]
# ## What influenced the design
#
# We tried 75 designs and settings of them, a few splits each, on the validation nodes of every graph above
# but Physics and the 2020 Cornell, which shares Texas's nodes, and on generated graphs. Top-k twins, a learned smoothing and richer
# signatures were among those that did not earn their place. The design, its defaults and its search space
# were then committed, before any test node was scored with it. Two things still favour it. On the graphs
# with ten splits, one split's validation nodes are another's test nodes. And the ingredients to try were
# picked knowing the test scores of the rivals, and of a GNAN+ with a learned filter.
#
# ## Rerun it
#
# ```bash
# gnan run gnan_plus
# gnan run gnan_plus -p graphs texas -p ingredients own-path,gains -p unseen citeseer
# gnan fit --edges edges.csv --nodes nodes.csv --label topic --out fitted --method gnan-plus
# ```
#
# The [manual](../book/manual/gnan-plus) shows how to use it in your own code, and [Speed](speed) times it.

# %% tags=["hide-input"]
say(provenance([*tuned.records(), *ablated.records(), *directed, *untuned.records()]))
