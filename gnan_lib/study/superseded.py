"""The data sets whose published runs are still those of an earlier revision.

On these, the earlier record stands in for a run of a method that was revised, every page that rests
on one says so, and the published profile keeps the shorter protocol that those runs had. To finish
one, take it off the list, run ``gnan sweep all --store data/results``, delete the records that a
test then lists, and seal.
"""

from dataclasses import replace

from gnan_lib.study.spec import RunSpec

WAITING = {"pubmed"}
CHANGE = "when ties went to the lower node number"
_REVISED = {"gnan-k", "gnan-t"}


def is_superseded(spec: RunSpec) -> bool:
    """Whether today's code would give another result than the revision that this run names."""
    return spec.revision == 1 and (spec.method in _REVISED or spec.task.startswith("graph"))


def stand_in(spec: RunSpec) -> RunSpec | None:
    """The earlier run whose published record counts for this one, if there may be one."""
    if spec.dataset not in WAITING or spec.revision == 1:
        return None
    return earlier if is_superseded(earlier := replace(spec, revision=1)) else None


def epoch_limit(dataset: str, profile: str, earlier: int = 300) -> int:
    """The paper's 2,000, except in the quick profile and where the published runs had fewer."""
    if profile == "quick":
        return 100
    return earlier if profile == "published" and dataset in WAITING else 2000
