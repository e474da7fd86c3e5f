"""What the runs of Table 2 show, wherever more than one page shows it."""

import numpy as np
import pandas as pd
from IPython.display import HTML

from gnan_lib.site import spectra, theme
from gnan_lib.site.page import listed
from gnan_lib.site.tables import plain
from gnan_lib.study.catalog import reported
from gnan_lib.study.experiments.node_settings import GNANS, VARIANTS
from gnan_lib.study.results import Results

FAR = 3.0
"""Points from the paper beyond which a cell is singled out."""


def means(results: Results) -> pd.DataFrame:
    """Mean test accuracy in percent, methods by graphs."""
    return 100 * results.frame.pivot_table("test_accuracy", "method", "dataset", sort=False)


def paper_gaps(results: Results) -> pd.DataFrame:
    """One row a cell that the paper has too: method, graph, ours, paper and their gap."""
    paper = reported("gnan-2")
    rows = [
        (method, graph, ours, theirs.mean, ours - theirs.mean)
        for (method, graph), ours in means(results).stack().dropna().items()
        if (theirs := paper.get((graph, method, "micro-f1")))
    ]
    return pd.DataFrame(rows, columns=["method", "graph", "ours", "paper", "gap"])


def attention_shares(results: Results) -> pd.DataFrame:
    """Where GNAN's attention goes, in percent, averaged over nodes, heads and runs.

    Rows are (graph, method, layer), with layers from 1. Columns are ``spectra.HOP_LABELS`` and
    ``all``, the attention that is spread over all nodes alike.
    """
    rows = [
        (graph, method, number, *spectra.pooled_hops(x["by_hop"]).mean(0), np.mean(x["uniform"]))
        for (graph, method), records in results.by_cell.items()
        if method in GNANS
        for record in records
        for number, x in enumerate(record.details["layers"], 1)
    ]
    keys = ["graph", "method", "layer"]
    frame = pd.DataFrame(rows, columns=[*keys, *spectra.HOP_LABELS, "all"])
    return 100 * frame.groupby(keys, sort=False).mean()


def agreement(results: Results) -> str:
    """How far GNAN's cells are from the paper's."""
    gaps = paper_gaps(results)
    gaps = gaps[gaps.method.isin(VARIANTS)]
    if gaps.empty:
        return "None of these cells is one of the paper's GNAN cells."
    far = [
        f"{theme.title(cell.method)} on {theme.title(cell.graph)} ({cell.gap:+.1f})"
        for cell in gaps[gaps.gap.abs() > FAR].itertuples()
    ]
    return (
        f"GNAN's micro-F1 is within {FAR:.0f} points of the paper's in **{len(gaps) - len(far)} of "
        f"{len(gaps)}** cells, and {gaps.gap.mean():+.1f} points from it on average."
        + (f" The exceptions: {listed(far)}." if far else "")
    )


def choices_table(results: Results) -> HTML:
    """Mean validation accuracy for each option that was compared."""
    rows: dict[str, list[str]] = {}
    for (graph, label), records in results.by_cell.items():
        method, option = label.split(maxsplit=1)
        score = 100 * np.mean([record.metrics["val_accuracy"] for record in records])
        name = f"{theme.title(method)}, {theme.title(graph)}"
        rows.setdefault(name, []).append(f"{option}: {score:.1f}")
    frame = pd.DataFrame({name: pd.Series(rows[name]) for name in sorted(rows)}).T
    caption = "Mean validation accuracy (%) for each option. The tables use the best."
    return plain(frame.rename(columns=lambda index: f"Option {index + 1}").fillna("–"), caption)
