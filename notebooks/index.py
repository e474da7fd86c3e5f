# %% [markdown]
# # Global attention, reproduced
#
# We rebuilt two papers on attention from their text, ran their experiments, and asked two things of each
# claim. Does it **reproduce** on the paper's own data and baselines? Is it **robust** to equally tuned
# baselines, corrected data and the small test sets? Numbers are points of score, with 95 % intervals.
# For the main finding, see [what the authors ran](gnan_authors).

# %% tags=["parameters", "hide-input"]
profile = "published"  # Or "quick" or "paper". It changes the figure, and no verdict.
device = "auto"  # Or "cpu", "cuda" or "cuda:1".

# %% tags=["hide-input"]
import numpy as np
import seaborn as sns

from gnan_lib.site import headlines, node_findings, theme
from gnan_lib.site.claim_tables import earlier, judged, linked, tally
from gnan_lib.site.page import begin, listed, say, show
from gnan_lib.study.claims import PAPERS, claims
from gnan_lib.study.experiments.fair_fight import fair_fight
from gnan_lib.study.experiments.gnan import node_classification
from gnan_lib.study.experiments.node_settings import VARIANTS, WEBKB
from gnan_lib.study.results import collect, published
from gnan_lib.study.standings import Standings
from gnan_lib.study.timings import Benchmark
from gnan_lib.study.verdicts import WORDS

begin("index")
found = {claim.id: claim for claim in claims()}
say(
    f"Of [{len(found)} claims](scorecard), the answer to the first question is "
    f"{tally([claim.reproduces for claim in found.values()])}.\n\n{earlier(list(found.values()))}"
)


# %% tags=["hide-input"]
def one(name, question="reproduces"):
    return linked(found[name], judged(getattr(found[name], question)))


def by_graph(kind, question="reproduces"):
    """Such as "holds on Cora and PubMed; not run on CiteSeer"."""
    graphs = {verdict: [] for verdict in WORDS}
    for name, claim in found.items():
        if name.startswith(kind) and claim.robust:
            graph = theme.title(name.removeprefix(f"{kind}-"))
            graphs[getattr(claim, question).verdict].append(linked(claim, graph))
    return "; ".join(f"*{WORDS[key]}* on {listed(names)}" for key, names in graphs.items() if names)


# %% [markdown]
# ## GNAN


# %% tags=["hide-input"]
own = node_findings.attention_shares(published(node_classification(graphs=WEBKB)))["self"].min()
weak = [
    theme.title(graph) for graph in (*WEBKB, "chameleon") if found[f"beats-networks-{graph}"].note
]
flattered = f"Our baselines are weaker than the paper's on {listed(weak)}, which flatters GNAN."
say(f"""
[*Global Node Attentions via Adaptive Spectral Filters*]({PAPERS["GNAN"]}) lets a node of a graph attend to
any other, however far, through a learned filter on the graph's frequencies. **GNAN-K** keeps each node's
k strongest scores, and **GNAN-T** those above a threshold. The paper says that this wins on web graphs,
whose linked nodes tend to differ in class, and keeps pace on citation graphs.

- **Claim: it beats other graph networks on web graphs by {found["beats-networks-texas"].claimed} points:**
  {by_graph("beats-networks")}. {flattered if weak else ""}
  With equal tuning and corrected graphs: {by_graph("beats-networks", "robust")}.
- **Claim: it beats an MLP, a network that ignores the links:** {by_graph("beats-mlp")}.
  On Cornell, Texas and Wisconsin, each layer of our trained GNANs pays at least {np.floor(own):.0f} % of its attention to
  [the node itself](gnan_tables); at 100 % it would be an MLP.
- **Claim: it keeps pace on citation graphs:** {by_graph("comparable")}. That it ranks first or second there:
  {by_graph("rank")}.
- **Claim: it attends to distant nodes,** measured as the percentage of attention beyond two hops. For the method
  as described, on its best graph: {one("far-attention")}. For the authors' published weights:
  {one("far-attention-authors")}. Through a slip that the authors corrected a week later,
  [those weights belong to a two-hop model](gnan_authors).
- **Claim: GNAN-T scores as Table 2 says,** measured on the graph that falls furthest short. From those
  weights: {one("row-authors")}. From the method as described: {one("row-gnan-t")}. That the paper's
  row came from the two-hop model is our inference; the authors have not said so.
- **Claim: it needs the high frequencies:** {by_graph("high-frequencies")}. A loss does not show that they carry
  information, since [a filter with a gap cannot leave a node alone](controls).
""")

# %% [markdown]
# ## Self-Attention Pooling

# %% tags=["hide-input"]
say(f"""
[*Structure Representation Learning by Jointly Learning to Pool and Represent*]({PAPERS["Self-Attention Pooling"]})
summarises a sentence or a graph by weighing each part by the attention that it receives.

- **Claim: on sentences it gains {found["text"].claimed:+.1f} over CLS pooling,** BERT's use of its first token:
  {one("text")}. {found["text"].reproduces.why} That is with weights that sum to one. With the formula read
  literally, which makes the result grow with the sentence's length: {one("text-sum")}.
- **Claim: on graphs it gains {found["graphs"].claimed:+.1f} over SAGPool,** which scores nodes with a graph convolution:
  {one("graphs")}. Allowing for the small data sets: {one("graphs", "robust")}. {found["graphs"].note}
- **Claim: applying it twice gains {found["iterating"].claimed:+.1f} more:** {one("iterating")}.
""")

# %% [markdown]
# ## Beyond the claims

# %% tags=["hide-input"]
results = collect(node_classification(profile), device=device)
say(f"""
- **[Cell by cell](gnan_tables).** {node_findings.agreement(results)}
- **[With equal tuning](fair_fight).** {headlines.ranking(Standings(published(fair_fight())))}
  [GNAN+](gnan_plus) is our own model.
- **[Speed](speed).** {headlines.node_speed(Benchmark.load("fair"))}
""")

# %% tags=["hide-input"]
cells, far = node_findings.paper_gaps(results), node_findings.FAR
figure, (ax,) = theme.panels(1, height=3.9)
ends = np.array([cells.paper.min() - far, cells.paper.max() + far])
ax.fill_between(ends, ends - far, ends + far, color="#E8EBEF", label=f"within {far:.0f} points")
baselines = cells[~cells.method.isin(VARIANTS)]
sns.scatterplot(
    baselines, x="paper", y="ours", s=14, color=theme.GREY, label="baselines", legend=False
)
for method, own in cells[cells.method.isin(VARIANTS)].groupby("method", sort=False):
    style = {"color": theme.colour(method), "label": theme.title(method)}
    sns.scatterplot(own, x="paper", y="ours", s=42, legend=False, **style)
ax.set(xlabel="the paper's micro-F1 (%)", ylabel="our micro-F1 (%)")
theme.legend(figure, ax)
show(
    figure,
    "Every cell of the GNAN paper's main table, ours against theirs. Points in the grey band are reproduced.",
    "A scatter plot of our accuracy against the paper's, with GNAN's points highlighted.",
)

# %% [markdown]
# The [reproducibility summary](summary) gives the method and the cost, ready to print.
# Every result on these pages is computed from a stored record of a run, and every page is a notebook that
# you can download and [run again](../book/manual/running) with other parameters. To use the layers in your
# own model, start from the manual on [GNAN](../book/manual/gnan-layer),
# [text pooling](../book/manual/text-pooling) or [graph pooling](../book/manual/graph-pooling).
#
# ## Find a table or figure
#
# | GNAN | | Self-Attention Pooling | |
# |---|---|---|---|
# | Table 1 | [The graphs](gnan_datasets) | Table 1 | [Sentence classification](pooling_text_results) |
# | Tables 2 and 3 | [Node classification](gnan_tables) | Table 2 | [Graph classification](pooling_graph_results) |
# | Table 4 | [Removing heads](gnan_heads) | Table 3 | [The choice of layers](pooling_text_layers) |
# | Figure 1 | [One node's attention](gnan_ego) | Table 4 | [GLUE](pooling_text_results) |
# | Figure 2 | [Nodes unlike their neighbours](gnan_homophily) | Figure 1a | [Pooling text](pooling_text_method) |
# | Figure 3 | [Density and runtime](gnan_sparsity) | Figure 1b | [Pooling graphs](pooling_graph_method) |
# | Figures 4 and 5 | [Removing frequencies](gnan_bands) | Section 5 | [The link to PageRank](pooling_graph_pagerank) |
# | Appendix A | [The approximation](gnan_chebyshev) | | |
# | Appendix D | [Other methods as filters](gnan_special_cases) | | |
