"""The records of the GNAN paper's figures as data frames, for their chapters and the claims."""

import numpy as np
import pandas as pd

from gnan_lib.study.catalog import reported
from gnan_lib.study.results import Results
from gnan_lib.study.store import Record


def sparsity_points(results: Results) -> pd.DataFrame:
    """Figure 3. One row a run, with its k or threshold as ``value``."""
    return pd.DataFrame(
        {
            "graph": record.spec.dataset,
            "method": record.spec.method,
            "value": record.spec.settings.get("k", record.spec.settings.get("threshold")),
            "density": 100 * record.details["density"],
            "density_float32": 100 * record.details["density_float32"],
            "milliseconds": 1000 * record.details["epoch_seconds"],
            "accuracy": 100 * record.metrics["test_accuracy"],
        }
        for record in results.records()
    )


def band_changes(results: Results) -> pd.DataFrame:
    """Figures 4 and 5. One row a run, convention and band, in percent.

    ``accuracy`` and ``self`` (the attention on the node itself) are without the band, ``intact``
    and ``intact_self`` with it, and ``spectrum`` is the band's share of the eigenvalues.
    """
    rows = []
    for record in results.records():
        spec, intact = record.spec, record.details["none"]
        for closed in ("left", "right"):
            for index, (low, high) in enumerate(spec.settings["bands"]):
                values = {name: 100 * each[index] for name, each in record.details[closed].items()}
                rows.append(
                    {
                        "graph": spec.dataset,
                        "method": spec.method,
                        "layers": spec.settings["model"].get("layers", 2),
                        "split": spec.split,
                        "closed": closed,
                        "band": f"{low:g}–{high:g}",
                        "width": round(high - low, 8),
                        "intact": 100 * intact["accuracy"],
                        "intact_self": 100 * intact["self"],
                        "change": values["accuracy"] - 100 * intact["accuracy"],
                        **values,
                    }
                )
    return pd.DataFrame(rows)


def head_changes(records: list[Record], kind: str) -> np.ndarray:
    """Table 4. ``[runs, heads]``, in points from the whole model, for keep-one or drop-one."""
    detail = kind.replace("-", "_")
    return 100 * np.array(
        [np.subtract(r.details[detail], r.metrics["test_accuracy"]) for r in records]
    )


def reported_head_changes(graph: str, kind: str) -> list[float]:
    """The paper's row of Table 4, which is empty for a graph that it leaves out."""
    return [
        v.mean for (g, _, metric), v in reported("gnan-4").items() if (g, metric) == (graph, kind)
    ]
