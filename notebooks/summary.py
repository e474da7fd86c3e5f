# %% [markdown]
# # Reproducibility summary
#
# <style>
# @media print {
#   #jb-print-toc, .bd-content div.cell details.hide { display: none !important; }
#   .bd-content .study-table div { overflow: visible !important; }
#   .bd-content tr { break-inside: avoid; }
#   .bd-content h2 { break-after: avoid; font-size: 13pt; margin: 0.8em 0 0.3em; }
#   .bd-content, .bd-content p, .bd-content li { font-size: 10pt; line-height: 1.35; }
# }
# </style>
#
# ## Scope of reproducibility

# %% tags=["hide-input"]
from html import escape

import pandas as pd

from gnan_lib.site.claim_tables import QUESTIONS, earlier, judged, linked, tally
from gnan_lib.site.page import begin, say
from gnan_lib.site.tables import marked_up, plain
from gnan_lib.study.catalog import experiments
from gnan_lib.study.claims import PAPERS, as_row, claims
from gnan_lib.study.results import published

begin()
by_paper = {paper: claims(paper) for paper in PAPERS}
found = {claim.id: claim for each in by_paper.values() for claim in each}
say(f"""
We test {len(found)} claims of two papers.
[*Global Node Attentions via Adaptive Spectral Filters*]({PAPERS["GNAN"]}) (GNAN) lets a node attend to any
other through a learned spectral filter, keeping the top k scores (GNAN-K) or those above a threshold
(GNAN-T). It claims a lead on web graphs whose linked nodes differ in class, parity on citation graphs, and
a reliance on distant nodes and high frequencies.
[*Structure Representation Learning by Jointly Learning to Pool and Represent*]({PAPERS["Self-Attention Pooling"]})
(Self-Attention Pooling) weighs tokens or nodes by the attention that they receive. It claims
{found["text"].claimed} points over BERT's CLS pooling, and {found["graphs"].claimed} over SAGPool.
""")

# %% [markdown]
# ## Methodology
#
# We wrote both methods from the papers' text, in PyTorch, and list every assumption in
# [Errata and choices](../book/errata). GNAN's settings, which its paper omits, come from its authors'
# repository, and we also evaluate the weights published there. Each claim becomes one quantity with a 95 %
# interval, to which [one rule](scorecard) is applied twice: on the paper's own data and baselines, where only
# seeds vary, and with equal tuning, corrected graphs and an allowance for the small test sets.
#
# ## Results

# %% tags=["hide-input"]
for paper, each in by_paper.items():
    say(
        f"**{paper}.** On reproduction, {tally([claim.reproduces for claim in each])}. On "
        f"robustness, {tally([claim.robust for claim in each])}."
    )
say(f"{earlier(list(found.values()))} The [scorecard](scorecard) lists the runs still planned.")
chief = ("beats-networks", "comparable", "row-", "far-attention", "text", "graphs")
rows = {
    linked(claim, escape(claim.text)): [
        judged(answer) if answer else "does not apply"
        for answer in (claim.reproduces, claim.robust)
    ]
    for name, claim in found.items()
    if name.startswith(chief)
}
marked_up(
    pd.DataFrame(rows, QUESTIONS).T,
    "The chief claims. Numbers are points of score, or the percentage of attention beyond two hops, "
    "with 95 % intervals.",
    pd.DataFrame(as_row(claim) for name, claim in found.items() if name.startswith(chief)),
)

# %% [markdown]
# ## Compute

# %% tags=["hide-input"]
cells = [cell for define in experiments().values() for cell in define()]
runs = {
    record.spec.key: (record.environment["hardware"], record.seconds / 3600)
    for cell in cells
    for record in published([cell]).records()
}
cost = pd.DataFrame(runs.values(), columns=["hardware", "hours"]).groupby("hardware").hours
plain(
    pd.DataFrame(
        {"Runs": cost.size().map("{:,}".format), "Hours": cost.sum().map("{:.1f}".format)}
    ),
    "The published runs, by each one's own wall time. A search counts as one run. Trials made while "
    "writing the code are left out.",
)

# %% [markdown]
# ## What was easy
#
# Both methods fit in a few equations, and the data sets and the web graphs' splits are public. The pooling
# paper names the example scripts that it follows. The GNAN authors published their code, its history and
# their weights, without which we could not have traced their numbers.
#
# ## What was difficult
#
# - The published GNAN weights belong to [a model that reaches two hops](gnan_authors), through a slip that
#   the authors corrected a week later. That the paper's GNAN-T row came from it is our inference.
# - Nodes often tie at rank k, and the paper does not say what happens then. Rounding can change which nodes
#   are attended, and so [a whole run](../book/manual/verify).
# - A WebKB test set has 37 or 51 nodes. The 2020 Cornell has Texas's features and labels, and Chameleon has
#   duplicate nodes.
# - The pooling paper does not say whether its text weights are normalised, so we run both forms. It gives
#   one number for each text score, with no spread.
#
# ## Communication with the original authors
#
# We have not contacted them, and they have not reviewed this study.
