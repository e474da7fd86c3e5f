"""What a chapter puts on its page. All of it shows alike in Jupyter and in the book."""

import os
import sys
import traceback
from collections import Counter
from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import Any

import matplotlib.pyplot as plt
from IPython import get_ipython
from IPython.display import HTML, Markdown, display
from matplotlib.figure import Figure

from gnan_lib.choices import names
from gnan_lib.errors import StudyError
from gnan_lib.site import changes, links, parameters, theme
from gnan_lib.site.markup import image_figure
from gnan_lib.study.spec import RunSpec
from gnan_lib.study.store import Record, Store
from gnan_lib.study.superseded import CHANGE, is_superseded

_heading = SimpleNamespace(output=None, state=None)


def _one_line(shell: Any, kind: type, error: Any, trace: Any, tb_offset: Any = None) -> None:
    """Show a refusal of ours without its traceback. Any other library's error keeps its own."""
    frame, _ = list(traceback.walk_tb(trace))[-1]
    ours = frame.f_globals["__name__"].partition(".")[0] in ("gnan_lib", "__main__")
    if ours and (traceback.extract_tb(trace)[-1].line or "").startswith("raise "):
        error._render_traceback_ = lambda: [f"{kind.__name__}: {error}"]
    shell.showtraceback((kind, error, trace), tb_offset=tb_offset)


def _announce(_: Any = None) -> None:
    """Head a changed page with its changes, and keep that up to date as it reads more runs."""
    state = changes.note(), len(Store.unpublished or ())
    if state[0] and state != _heading.state:
        _heading.state = state
        if _heading.output:
            _heading.output.update(HTML(changes.notice()))
        else:
            _heading.output = display(HTML(changes.notice()), display_id=True)


def _set_up(shell: Any) -> None:
    shell.set_custom_exc((ValueError, OSError, StudyError), _one_line)
    shell.events.register("post_run_cell", _announce)
    formatters = shell.display_formatter.formatters
    for kind, mime in {HTML: "text/html", Markdown: "text/markdown"}.items():
        formatters[mime].for_type(kind, lambda shown: links.to_files(shown.data))


def _differs(value: Any, default: Any) -> bool:
    if isinstance(value, str) and isinstance(default, list):  # Such as "cora,texas".
        value = names(value)
    return value is not None and value != default


def begin(chapter: str = "") -> SimpleNamespace:
    """Start a chapter: set the theme, check the parameters, and note those that were changed.

    Args:
        chapter: Its name. A chapter that leaves it out is given it when it becomes a notebook.

    Returns:
        The parameters that the reader chose, with None for the others. An experiment gives those
        the profile's values, which under ``quick`` or ``paper`` are not the ones in the cell.
    """
    theme.apply()
    variables, shell = sys._getframe(1).f_globals, get_ipython()
    history = shell.user_ns["In"] if shell else []
    if shell:
        _set_up(shell)
    published = parameters.published(chapter) if chapter else parameters.overridden(history)
    if published:
        parameters.refuse_misspelt(history, list(published))

    given, changed = dict.fromkeys(published), {}
    for name, default in published.items():
        value = variables[name] = parameters.suited(name, variables.get(name, default), default)
        differs = _differs(value, default)
        if differs or (name in parameters.injected(history) and value != parameters.VARIES):
            given[name] = value
        if differs and name != "device":
            changed[name] = value, default
    changes.start(changed, os.environ.get(parameters.STORE))
    _heading.output = _heading.state = None
    return SimpleNamespace(**given)


def say(markdown: str) -> None:
    """A paragraph computed from records. Escape any text of the reader's that goes into it."""
    _announce()
    display(Markdown(markdown))


def listed(items: Iterable[str]) -> str:
    """``a, b and c``; ``none`` if there is nothing."""
    *head, last = list(items) or ["none"]
    return f"{', '.join(head)} and {last}" if head else last


def show(figure: Figure, caption: str, alt: str) -> None:
    """A figure. The caption says what to see and ``alt`` what is drawn; both are plain text."""
    display(HTML(image_figure(theme.png(figure), f"{caption} {changes.note()}".strip(), alt)))
    plt.close(figure)


def provenance(records: Sequence[Record]) -> str:
    """A sentence on how many runs there are, where they ran and how long they took."""
    seconds: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    for record in {record.spec.key: record for record in records}.values():
        place = f"{record.environment['hardware']} ({record.environment['precision']})"
        counts[place] += 1
        seconds[place] += record.seconds  # type: ignore[assignment]
    parts = (
        f"{count} {'run' if count == 1 else 'runs'} on {place} that took "
        + (f"{seconds[place] / 60:.0f} min" if seconds[place] > 90 else f"{seconds[place]:.0f} s")
        for place, count in counts.most_common()
    )
    return (
        f"This page rests on {listed(parts)}, counting each run's own wall time. "
        + earlier_runs(record.spec for record in records)
    ).strip()


def earlier_runs(specs: Iterable[RunSpec]) -> str:
    """A sentence on those of these runs that today's code would not repeat, if there are any."""
    names = sorted({theme.title(spec.dataset) for spec in specs if is_superseded(spec)})
    if not names:
        return ""
    return (
        f"Some runs of GNAN on {listed(names)} were made {CHANGE}, and have yet to be made again."
    )
