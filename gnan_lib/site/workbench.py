"""Train in Jupyter, watch, stop and compare. Anywhere else, the last picture shows."""

import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from html import escape
from typing import Any

import ipywidgets as widgets
import pandas as pd
from IPython import get_ipython
from IPython.display import HTML, DisplayHandle, display

from gnan_lib.choices import check_choice, literal
from gnan_lib.datasets.objects import as_graph
from gnan_lib.datasets.screening import screened
from gnan_lib.datasets.table import NODE_SETS
from gnan_lib.methods import NODE_METHODS
from gnan_lib.site import tables
from gnan_lib.site.markup import image_figure
from gnan_lib.site.theme import png
from gnan_lib.site.workbench_picture import picture
from gnan_lib.site.workbench_training import GENERATED, OF_THE_GRAPH, OWN, Run, defaults
from gnan_lib.training.runtime import resolve_device

_WORKER = ThreadPoolExecutor(1)
"""Trains and draws, one thing at a time, so that the kernel stays free to hear Stop."""
_ALT = "Validation curves, a node's neighbourhood, filter curves and bars of attention by distance."
_SCORES = {"val_accuracy": "validation (%)", "test_accuracy": "test (%)"}
_SCORES |= {"test_macro_f1": "test macro-F1 (%)"}
_STOPPING = "Stopping after this epoch…"
_LOOK = {"style": {"description_width": "8.5em"}, "layout": {"width": "18em"}}


def _row(*children: widgets.Widget) -> widgets.HBox:
    return widgets.HBox(children, layout={"flex_flow": "row wrap"})


class Workbench:
    """Controls for training node classifiers, and every run that they or :meth:`train` made.

    Args:
        data: A graph of your own, as :func:`gnan_lib.fit` takes one. Its name here is ``yours``.
        trust: Its features to use even if they seem to give the label away.
    """

    def __init__(self, data: Any = None, device: str = "auto", trust: Sequence[str] = ()) -> None:
        self.own = None if data is None else screened(as_graph(data), trust)
        self.device = resolve_device(device)
        self.runs: list[Run] = []
        graphs = [*([OWN] if self.own else []), GENERATED, *NODE_SETS]
        self.graph = widgets.Dropdown(description="Graph", options=graphs, **_LOOK)
        self.method = widgets.Dropdown(
            description="Method", options=list(NODE_METHODS), value="gnan-k", **_LOOK
        )
        self.shown = widgets.Dropdown(description="Show run", **_LOOK)
        self.node = widgets.Text(
            description="Node", placeholder="the first", continuous_update=False, **_LOOK
        )
        self.fields: dict[str, widgets.Text] = {}
        self.start_button = widgets.Button(description="Train", button_style="primary")
        self.stop_button = widgets.Button(description="Stop", disabled=True)
        self.status, self.words, self.table = widgets.HTML(), widgets.HTML(), widgets.HTML()
        self.table.add_class("jp-RenderedHTMLCommon")  # Jupyter's look for tables.
        self.picture = widgets.Image(layout={"width": "100%", "max_width": "46rem"})
        self.picture.layout.display = "none"
        self._form, self._still = _row(), DisplayHandle()
        # A saved notebook loses its widgets and keeps the still, which only live widgets hide.
        hide = widgets.HTML(f"<style>.still-{self._still.display_id} {{display: none}}</style>")
        notes = widgets.HTML(escape(" ".join(self.own.notes if self.own else ())))
        choices = notes, _row(self.graph, self.method), self._form
        buttons = _row(self.start_button, self.stop_button), self.status
        views = _row(self.shown, self.node), self.picture, self.words, self.table
        self.widget = widgets.VBox([*choices, *buttons, *views, hide])

        self._fill_form()
        for menu in (self.graph, self.method):
            menu.observe(lambda _: self._fill_form(), "value")
        for control in (self.shown, self.node):
            control.observe(lambda _: self._training or _WORKER.submit(self._draw), "value")
        self.start_button.on_click(lambda _: self._on_train())
        self.stop_button.on_click(lambda _: self.stop())
        self._hear_interrupts()

    def train(self, graph: str = GENERATED, method: str = "gnan-k", **settings: Any) -> Run:
        """Set the controls, train, and wait for the end. ``settings`` change the defaults."""
        run = self._new_run(graph, method, settings)
        self.graph.value, self.method.value = graph, method
        for name, value in (defaults(graph, method) | dict(run.changes)).items():
            self.fields[name].value = "" if value is None else str(value)
        try:
            self._start(run).result()
        except KeyboardInterrupt:
            self.stop()
            raise
        return run

    def stop(self) -> None:
        """End training after the epoch in hand. The run keeps its best epoch so far."""
        for run in self.runs:
            run.stop.set()
        if self._training:
            self.status.value = _STOPPING

    def frame(self) -> pd.DataFrame:
        """A row a run. Scores are in percent, at the epoch that the stopping rule kept."""
        return pd.DataFrame(
            {"run": run.number, "settings": run.name, "state": run.state}
            | {"epochs": len(run.history)}
            | {name: 100 * run.metrics.get(name, float("nan")) for name in _SCORES}
            for run in self.runs
        )

    @property
    def _training(self) -> bool:
        return not self.stop_button.disabled

    def _hear_interrupts(self) -> None:
        """Between cells a kernel ignores an interrupt, with the handler that it saved here."""
        if kernel := getattr(get_ipython(), "kernel", None):
            earlier = getattr(kernel, "saved_sigint_handler", None)

            def handler(*signal: Any) -> None:
                self.stop()
                if callable(earlier):  # Another workbench's.
                    earlier(*signal)

            kernel.saved_sigint_handler = handler

    def _fill_form(self) -> None:
        """A field a setting. Those that a fair comparison holds alike keep what was typed."""
        kept = {n: f for n, f in self.fields.items() if n in (*OF_THE_GRAPH, "seed")}
        self.fields = {
            name: kept.get(name)
            or widgets.Text("" if value is None else str(value), description=name, **_LOOK)
            for name, value in defaults(self.graph.value, self.method.value).items()
        }
        self._form.children = list(self.fields.values())

    def _new_run(self, graph: str, method: str, settings: dict[str, Any]) -> Run:
        check_choice("graph", graph, self.graph.options)
        return Run(len(self.runs) + 1, graph, method, settings, self.own if graph == OWN else None)

    def _on_train(self) -> None:
        typed = {
            name: literal(field.value.strip() or "None") for name, field in self.fields.items()
        }
        try:
            self._start(self._new_run(self.graph.value, self.method.value, typed))
        except ValueError as error:  # Jupyter sends a callback's errors to a log that few open.
            self.status.value = escape(f"Not started: {error}")

    def _start(self, run: Run) -> Future[None]:
        self.runs.append(run)
        self.start_button.disabled, self.stop_button.disabled = True, False
        return _WORKER.submit(self._carry_out, run)

    def _carry_out(self, run: Run) -> None:
        run.state, due = "training", 0.0

        def draw_if_due() -> None:
            nonlocal due
            if (now := time.monotonic()) > due:
                self._draw()
                due = time.monotonic() + 2 * (time.monotonic() - now)  # A third of the time.

        self.shown.options = [(f"{each.number}: {each.name}", each.number) for each in self.runs]
        self.shown.value = run.number
        try:
            self._draw()
            run.train(self.device, draw_if_due)
            run.state = "stopped" if run.stop.is_set() else "finished"
        except Exception as error:
            run.state = f"failed: {error}"
            raise
        finally:
            idle = run is self.runs[-1]
            self.start_button.disabled, self.stop_button.disabled = not idle, idle
            self._draw()

    def _draw(self) -> None:
        if not self.shown.value:
            return
        latest = next(run for run in reversed(self.runs) if run.state != "waiting")
        status = f"Run {latest.number}, epoch {len(latest.history)}: {latest.state}"
        if latest.state == "training" and latest.stop.is_set():
            status = _STOPPING
        elif latest.state == "training" and not latest.history:
            status += ". The first epoch may have to download a graph, or compile kernels."
        self.status.value = escape(status)
        shown = self.frame().set_index("run").rename(columns=_SCORES).round(1)
        caption = "Workbench runs, each named by the settings that differ from the defaults."
        self.table.value = tables.plain(shown, caption, self.frame(), cards=True).data
        figure, words = picture(self.runs, self.runs[self.shown.value - 1], self.node.value.strip())
        self.picture.value, self.words.value = png(figure, 130), f"<p>{escape(words)}</p>"
        self.picture.layout.display = None
        if latest.state != "training" and get_ipython():
            self._still.update(self._as_html())

    def _as_html(self) -> HTML:
        caption = "The workbench's last picture. For the controls, run this notebook in Jupyter."
        figure = image_figure(self.picture.value, caption, _ALT, rem=46)
        content = figure + self.words.value + self.table.value if self.picture.value else ""
        return HTML(f'<div class="still-{self._still.display_id}">{content}</div>')

    def _ipython_display_(self) -> None:
        words = {"text/html": "", "text/plain": "The controls need a running kernel."}
        display(self.widget._repr_mimebundle_() | words, raw=True)
        self._still.display(self._as_html())
