# %% [markdown]
# # A fair fight
#
# [Table 2](gnan_tables) sets a GNAN with settings for each graph against baselines with settings made for
# Cora. What remains of its lead when every method gets the same search? This comparison is ours, and so is
# one of its methods, [GNAN+](gnan_plus).

# %% tags=["parameters"]
profile = "published"  # Or "quick" or "paper", with their own values for what you leave alone.
device = "auto"  # Or "cpu", "cuda" or "cuda:1".
# fmt: off
graphs = ["cornell", "texas", "wisconsin", "cornell-2022", "chameleon", "chameleon-filtered",
          "squirrel-filtered", "actor", "minesweeper", "cora"]
# fmt: on
methods = ["mlp", "gcn", "graphsage", "gpr-gnn", "gnan-k", "gnan-plus"]
trials = 20  # A search.
runs = 10  # A cell.

# %% tags=["hide-input"]
import pandas as pd
from IPython.display import HTML, display
from scipy import stats

from gnan_lib.site import headlines, theme
from gnan_lib.site.page import begin, listed, provenance, say, show
from gnan_lib.site.tables import marked_up, plain, spread
from gnan_lib.site.theme import title
from gnan_lib.study.experiments import fair_fight as experiments
from gnan_lib.study.experiments.gnan import node_classification
from gnan_lib.study.experiments.node_settings import SMALL
from gnan_lib.study.results import Results, collect
from gnan_lib.study.standings import OURS, Standings
from gnan_lib.study.store import Store

given = begin("fair_fight")
plan = profile, given.graphs, given.methods, given.trials, given.runs
searches = collect(experiments.searches(*plan), device=device)
results = collect(experiments.fair_fight(*plan), device=device)
fight = Standings(results)
means = fight.means

answer = headlines.ranking(fight)
if "gnan-k" in means and not fight.baselines.empty:
    won = fight.wins("gnan-k")
    where = f" ({listed(map(title, won))})" if won else ""
    answer += f" GNAN-K beats every tuned baseline on **{len(won)} of {len(means)}**{where}."
say(answer)

# %% tags=["hide-input"]
count = len(means.columns)
figure, axes = theme.panels(len(means), columns=4, height=0.65 + 0.17 * count, sharey=True)
for ax, graph in zip(axes, means.index, strict=True):
    for method in means:
        mean, low, high, _ = fight.score(graph, method)
        ax.plot([low, high], [title(method)] * 2, color=theme.colour(method))
        ax.plot(mean, title(method), "o", color=theme.colour(method))
    ax.set_title(headlines.graph_title(fight, graph), size="small")
    ax.set_ylim(count - 0.5, -0.5)
    ax.locator_params(axis="x", nbins=4)
figure.supxlabel("test score (%)", size="medium")
show(
    figure,
    "Each method after its search, with 95 % intervals that are widened for overlapping splits. "
    "Every panel has its own scale.",
    "A panel for each graph, with a dot and an interval for each method's test score.",
)

# %% tags=["hide-input"]
rows = {}
for (graph, method), scores in fight.scores.items():
    specs = [record.spec for record in results.records(graph, method)]
    cell = spread(scores, bold=means.loc[graph, method] == means.loc[graph].max())
    if "candidates" in specs[0].settings:
        cell += "†"
    if len(searches.records(graph, method)) < len({spec.split for spec in specs}):
        cell += f"<br><small>split&nbsp;0:&nbsp;{scores[0]:.1f}</small>"
    rows.setdefault(headlines.graph_title(fight, graph), {})[method] = cell
rows["Mean"], rows["Mean rank"] = (
    means.mean().map("{:.1f}".format),
    fight.ranks.map("{:.1f}".format),
)
marked_up(
    pd.DataFrame(rows).T.rename(columns=title),
    "Test accuracy in percent, with the standard deviation and, as a subscript, the number of "
    "runs. The best of a row is bold. † marks the approximate model, with candidates.",
)

# %% [markdown]
# ## What tuning changes

# %% tags=["hide-input"]
table_2 = Standings(Results.read(node_classification("published"), Store())).means
after, before = means.align(table_2, join="inner")
if after.empty:
    say("Table 2 has none of these graphs and methods.")
else:
    cells = before.map("{:.1f} → ".format) + after.map("{:.1f}".format)
    caption = "Mean test accuracy in percent: our Table 2 → after a search."
    display(plain(cells.rename(index=title, columns=title), caption))

webkb = after.index.intersection(SMALL)
if len(webkb) and {"gnan-k", "gcn"} <= set(after):
    old, new = before.loc[webkb].mean(), after.loc[webkb].mean()
    say(
        f"Averaged over the WebKB graphs, the search moves GCN by {new.gcn - old.gcn:+.1f} points "
        f"and GNAN-K by {new['gnan-k'] - old['gnan-k']:+.1f}. GNAN-K's lead over GCN goes from "
        f"**{old['gnan-k'] - old.gcn:+.1f}** to **{new['gnan-k'] - new.gcn:+.1f}**."
    )

# %% [markdown]
# The search also lets GCN have a residual, which Table 2's lacks. GNAN-K has less to gain, since its
# settings in Table 2 were made for each graph already.
#
# ## Which differences are real?

# %% tags=["hide-input"]
rows = {}
for method in means.columns.intersection(OURS):
    for rival in means.columns.difference([method, "gnan-plus"], sort=False):
        gaps = (means[method] - means[rival]).round(3)
        leads = pd.DataFrame(fight.lead(graph, method, rival) for graph in means.index)
        rows[f"{title(method)} − {title(rival)}"] = {
            "Mean": f"{fight.overall_lead(method, rival):+.1f}",
            "Median": f"{gaps.median():+.1f}",
            "Ahead / behind": f"{(gaps > 0).sum()} / {(gaps < 0).sum()}",
            "Clearly": f"{(leads.low > 0).sum()} / {(leads.high < 0).sum()}",
            "p": stats.wilcoxon(gaps).pvalue if gaps.any() else 1.0,
        }
if rows:
    duels = pd.DataFrame.from_dict(rows, orient="index")
    duels["p"] = [f"{p:.3f}" for p in stats.false_discovery_control(duels.p)]
    caption = (
        "Differences in points over graphs, with 95 % intervals. “Clearly” counts the graphs whose "
        "own paired interval excludes zero. p is Wilcoxon's signed-rank test over graphs, adjusted "
        "for this table's rows as Benjamini and Hochberg propose."
    )
    display(plain(duels, caption))
else:
    say("This needs a GNAN and another method.")

# %% [markdown]
# The graphs are not independent witnesses. The 2020 Cornell has Texas's features and labels, and
# filtered Chameleon is Chameleon without the duplicate nodes that leak test labels (Platonov et al., 2023).
# One graph with wide gaps can dominate a mean, so read the medians too.
#
# ## The rules

# %% tags=["hide-input"]
budgets = {}
for search in searches.records():
    settings, fixed = search.spec.settings, search.spec.settings["fixed"]
    budget = (
        f"{settings['trials']} trials of at most {fixed['max_epochs']:,} epochs, each ending once "
        f"{fixed['patience']} epochs bring no gain"
    )
    budgets.setdefault(budget, {})[title(search.spec.dataset)] = True
for budget, names in budgets.items():
    say(f"{f'On {listed(names)}, a' if len(budgets) > 1 else 'A'} search has {budget}.")

# %% [markdown]
# - **The trials** come from Optuna's Parzen estimator, after eight random
#   ones. Once five have finished, a trial that is below their median at a multiple of 50 epochs is pruned.
# - **A search is handed no test label.** It chooses by validation accuracy, or ROC AUC on Minesweeper, and
#   among equals by validation loss.
# - **One split's validation nodes are another's test nodes.** On WebKB, where a few nodes sway a search,
#   each split has its own. Elsewhere split 0's settings serve all ten splits, which can flatter the other
#   nine, so the table gives split 0's own score too. Cora has one split and ten seeds.
# - **Every method** has the same undirected edges and the same features, with each row scaled to unit
#   length. It trains with Adam, and reports its best epoch by validation score. The paper's rule,
#   which also wants the lowest loss, can stop large models too early.
#
# | Method | What is searched |
# |---|---|
# | MLP, GCN, GraphSAGE | A stack of layers, each followed by normalisation, ReLU and dropout, then a linear classifier. GCN's residual is a learned linear map, as in Luo et al. (2024); the others add their input |
# | GPR-GNN | A two-layer MLP, then ten hops with learned weights that start as personalised PageRank's |
# | GNAN-K | The paper's two-layer model. Where the scores carry a †, it chooses among 64 candidates |
# | GNAN+ | [Our model](gnan_plus) |
#
# One advantage cannot be evened out: GNAN+ was designed with the validation scores of these graphs in view.
#
# The `paper` profile is the final comparison, whose plan was committed before any of its runs. It has 60
# trials of up to 2,000 epochs, wider ranges that hold the settings of Luo et al.'s GCN, and three seeds on
# each WebKB split. It adds CiteSeer and PubMed, and Chebyshev, APPNP and the two-hop GNAN as rivals.


# %% tags=["hide-input"]
def shown(value):
    """A setting, a list of options or a range, as text."""
    if isinstance(value, dict):
        return f"{value['low']:g} to {value['high']:g}"
    if isinstance(value, list):
        return ", ".join(map(shown, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:g}" if isinstance(value, float) else str(value)


def among(names, everything):
    """These names, or those that they leave out if that is shorter."""
    others = everything.difference(names, sort=False)
    if others.empty:
        return "All"
    if len(others) < len(names) - 1:
        return f"All but {listed(map(title, others))}"
    return ", ".join(map(title, names))


# %% tags=["hide-input"]
spaces = pd.DataFrame(
    {"Setting": name, "Options": shown(options), "Methods": method, "Graphs": graph}
    for (graph, method), (search, *_) in searches.by_cell.items()
    for name, options in search.spec.settings["space"].items()
)
# Rows that differ only in their graph merge, and then those that differ only in their method.
for column, everything in {"Graphs": means.index, "Methods": means.columns}.items():
    alike = spaces.groupby(list(spaces.columns.drop(column)), sort=False)
    spaces = alike[column].agg(among, everything).reset_index()
spaces = spaces.sort_values(["Setting", "Methods"]).set_index("Setting")
plain(
    spaces[["Options", "Methods", "Graphs"]],
    "The search spaces. “a to b” is a logarithmic scale. GNAN-K's width is one head's.",
)

# %% [markdown]
# ## What the searches cost and chose

# %% tags=["hide-input"]
effort = {}
for method in means:
    records = searches.records(method=method)
    pruned = pd.Series(trial["pruned"] for record in records for trial in record.details["trials"])
    row = effort[title(method)] = {
        "Trials": f"{len(pruned)}",
        "Pruned (%)": f"{100 * pruned.mean():.0f}",
        "Minutes": f"{sum(record.seconds for record in records) / 60:.0f}",
    }
    small = results.frame[(results.frame.method == method) & results.frame.dataset.isin(SMALL)]
    if len(small):
        row["WebKB, validation"] = f"{100 * small.val_accuracy.mean():.1f}"
        row["WebKB, test"] = f"{100 * small.test_accuracy.mean():.1f}"
plain(pd.DataFrame(effort).T, "The searches, on one core each, and their mean accuracy.")

# %% [markdown]
# Choosing among thousands of epochs on WebKB's 59 to 80 validation nodes flatters the validation score, and
# its gap to the test score shows how far. A result for which the test nodes had any say in the settings
# gains some of that gap.

# %% tags=["hide-input"]
for graph in means.index:
    chosen = {
        f"{title(method)}, split {search.spec.split}": {
            "Validation": f"{100 * search.metrics['val_score']:.1f}",
            "Settings": ", ".join(f"{k} {shown(v)}" for k, v in search.details["chosen"].items()),
        }
        for method in means
        for search in searches.records(graph, method)
    }
    table = plain(pd.DataFrame(chosen).T, f"The best trials on {title(graph)}.").data
    display(HTML(f"<details><summary>Settings chosen on {title(graph)}</summary>{table}</details>"))

# %% [markdown]
# ## Rerun it
#
# ```bash
# gnan run fair_fight
# gnan run fair_fight -p graphs texas -p methods mlp,gnan-k -p trials 40
# gnan sweep fair-fight --profile paper           # the final comparison: tens of hours
# gnan sweep fair-fight --afresh --store again    # every search, then every run
# gnan run fair_fight --store again               # those beside the published ones
# ```

# %% tags=["hide-input"]
say(provenance([*searches.records(), *results.records()]))
