# %% [markdown]
# # Removing heads: Table 4
#
# Do the heads of a trained GNAN do different jobs?

# %% tags=["parameters"]
profile = "published"  # Or "quick" or "paper", with their own values for what you leave alone.
device = "auto"  # Or "cpu", "cuda" or "cuda:1".
graphs = ["cora", "citeseer", "pubmed"]  # Any of Table 2's.
methods = ["gnan-t", "gnan-k"]
heads = 12  # But 14 on CiteSeer.
runs = 10  # But fewer on PubMed.

# %% tags=["hide-input"]
from itertools import groupby

import numpy as np
import pandas as pd

from gnan_lib.site import spectra, theme
from gnan_lib.site.claim_tables import chapter_claims
from gnan_lib.site.page import begin, provenance, say, show
from gnan_lib.site.tables import plain
from gnan_lib.study.experiments.gnan import head_ablation
from gnan_lib.study.gnan_frames import head_changes, reported_head_changes
from gnan_lib.study.results import collect

given = begin("gnan_heads")
cells = head_ablation(profile, given.graphs, methods, given.heads, given.runs)
results = collect(cells, device=device)
trained = {cell: records for cell, records in results.by_cell.items() if records}

lines = []
for (graph, method), records in trained.items():
    whole = 100 * np.mean([record.metrics["test_accuracy"] for record in records])
    ours, paper = {}, {}
    for kind in ("keep-one", "drop-one"):
        ours[kind], theirs = head_changes(records, kind).mean(), reported_head_changes(graph, kind)
        paper[kind] = f" (paper: {-np.mean(theirs):.1f})" if theirs else ""
    lines.append(
        f"- **{theme.title(method)} on {theme.title(graph)}** scores {whole:.1f} %. One head alone "
        f"loses {-ours['keep-one']:z.1f} points on average{paper['keep-one']}, and dropping "
        f"one loses {-ours['drop-one']:z.1f}{paper['drop-one']}."
    )
say("\n".join(lines))

# %% [markdown]
# A head is removed by setting its attention weights to zero in the first layer of a trained model, with
# no retraining.
#
# ## Table 4a: keeping one head


# %% tags=["hide-input"]
def table(kind, title):
    """Heads are sorted from the largest loss, since their numbers mean nothing across runs."""
    caption = (
        f"{title}: the change in test accuracy, in points. Each run's heads are sorted, and then "
        "averaged over the runs, whose number is in brackets."
    )
    rows = {}
    for graph, cells in groupby(results.cells, lambda cell: cell.dataset):
        for cell in cells:
            name = f"{theme.title(graph)}, {theme.title(cell.method)}"
            if records := results.records(graph, cell.method):
                rows[f"{name} ({len(records)})"] = np.sort(head_changes(records, kind)).mean(0)
            else:
                command = (
                    f"gnan run gnan_heads -p graphs {graph} -p methods {cell.method} -p runs 1"
                )
                caption += f" {name} lies outside this profile; to fill it, run: {command}"
        if theirs := reported_head_changes(graph, kind):
            rows[f"{theme.title(graph)}, the paper"] = np.sort(theirs)
    frame = pd.DataFrame({name: dict(enumerate(row, 1)) for name, row in rows.items()}).T
    return plain(frame.map("{:z.1f}".format, na_action="ignore"), caption)


table("keep-one", "Keeping one head")

# %% [markdown]
# ## Table 4b: dropping one head

# %% tags=["hide-input"]
table("drop-one", "Dropping one head")

# %% [markdown]
# ## The filters behind the heads
#
# All heads share one weight matrix, so two heads with the same filter compute the same features. If one
# head alone keeps most of the accuracy, that is a sign of heads repeating each other. The network has no
# biases, so shrinking the hidden layer to one head's share barely changes which class wins.

# %% tags=["hide-input"]
figure, axes = theme.panels(len(trained), height=2.0)
for ax, (graph, method) in zip(axes, sorted(trained, key=lambda cell: cell[1]), strict=True):
    first_layer = trained[graph, method][0].details["layers"][0]
    spectra.filters(ax, first_layer["coefficients"], [theme.colour(method) + "99"])
    ax.set_title(f"{theme.title(graph)}, {theme.title(method)}")
show(
    figure,
    "Every head's filter in each cell's first run. Curves that lie on each other are heads that do "
    "the same job, and a curve at zero is a head that has died.",
    "Bundles of filter curves against frequency, a panel for each graph and method.",
)

# %% [markdown]
# ## What differs, and why
#
# The paper does not say which variant it ablated. Both have the heads and widths of its authors' weights, and
# otherwise the settings of [Table 2](gnan_tables), which were chosen for other widths. On PubMed, the published
# profile has only one run of GNAN-K, with 16 units a head. [What the authors ran](gnan_authors) has this table from
# their weights and from their model retrained.
#
# ## The paper's claims
#
# The [scorecard](scorecard) quotes each claim and gives the rule.

# %% tags=["hide-input"]
chapter_claims("gnan_heads")

# %% [markdown]
# ## Rerun it
#
# ```bash
# gnan run gnan_heads
# gnan run gnan_heads -p graphs cora -p methods gnan-k -p heads 4
# ```

# %% tags=["hide-input"]
say(provenance(results.records()))
