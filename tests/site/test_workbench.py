import signal
import threading

import networkx as nx
import numpy as np
import pytest
import torch
from matplotlib.colors import rgb_to_hsv, to_rgb

from gnan_lib import fit
from gnan_lib.datasets.generated import block_model
from gnan_lib.methods import NODE_METHODS
from gnan_lib.site import spectra, workbench
from gnan_lib.site.workbench import Workbench
from gnan_lib.site.workbench_picture import first_layer, picture
from gnan_lib.site.workbench_training import Run
from gnan_lib.study.execute import execute
from gnan_lib.study.experiments.gnan import node_classification

ENDLESS = {"max_epochs": 10**6, "patience": 10**6}


def trained(graph, method, **changes):
    run = Run(1, graph, method, changes)
    run.train(torch.device("cpu"))
    return run


def settle():
    workbench._WORKER.submit(int).result()


@pytest.fixture
def bench(monkeypatch):
    """Its picture is the title alone, which saves drawing."""
    monkeypatch.setattr(workbench, "png", lambda figure, dpi: figure.get_suptitle().encode())
    return Workbench(device="cpu")


@pytest.mark.parametrize("method", sorted(set(NODE_METHODS) - {"geom-gcn"}))
def test_every_method_trains(method):
    run = trained("generated", method, max_epochs=2)
    assert len(run.history) == 2
    assert 0 < run.metrics["test_accuracy"] <= 1
    layer = first_layer(run, 5)
    assert (layer is not None) == method.startswith("gnan")
    assert layer is None or layer[1].sum(1) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("method", ["gnan-k", "geom-gcn"])
def test_a_run_on_a_published_graph_is_the_studys_however_it_is_watched(method, needs_data):
    needs_data("WebKB/texas")
    needs_data("GeomGCN")
    (cell,) = node_classification(graphs="texas", methods=method, settings={"max_epochs": 8})
    run = Run(1, "texas", method, {"max_epochs": 8, "split": 1, "seed": 1})
    run.train(torch.device("cpu"), lambda: first_layer(run, 3))
    assert run.metrics == pytest.approx(execute(cell.runs[1], "cpu").metrics, abs=1e-5)


def test_the_readers_graph_trains_as_fit_does_and_its_ids_stay_text():
    data = block_model(60)
    data.y[:40] = 0  # So unequal that the classes are balanced.
    graph = nx.empty_graph(f"$\\x{node}<b>$" for node in range(60))
    ids = list(graph)
    graph.add_edges_from((ids[u], ids[v]) for u, v in data.edge_index.T.tolist())
    for name, x, y in zip(ids, data.x.tolist(), data.y.tolist(), strict=True):
        graph.nodes[name].update(x=x, label=["$\\a$", "<i>"][y])
    bench = Workbench(graph, "cpu")
    bench.node.value = ids[7]
    run = bench.train("yours", "gnan-k", k=3, max_epochs=4)
    assert run.metrics == pytest.approx(fit(graph, device="cpu", k=3, max_epochs=4).metrics)
    assert "Node $\\x7&lt;b&gt;$ has class $\\a$" in bench.words.value
    assert bytes(bench.picture.value).startswith(b"\x89PNG")


def test_runs_are_kept_named_and_shown_again(bench):
    bench.train("generated", "mlp", max_epochs=2, lr=0.01)
    bench.fields["homophily"].value = "0.9"
    bench.method.value = "gcn"
    bench.fields["max_epochs"].value = "3"
    bench.start_button.click()
    settle()
    names = ["mlp on generated, max_epochs 2", "gcn on generated, homophily 0.9, max_epochs 3"]
    assert bench.frame()[["settings", "epochs"]].values.tolist() == [[names[0], 2], [names[1], 3]]
    assert all(name in bench.table.value for name in names)
    assert bytes(bench.picture.value).decode() == f"Run 2: {names[1]}"
    bench.shown.value, bench.node.value = 1, "200"
    settle()
    assert bytes(bench.picture.value).decode() == f"Run 1: {names[0]}"
    assert "no node &#x27;200&#x27;" in bench.words.value


def test_an_interrupted_cell_leaves_a_stopped_run_under_its_own_name(bench):
    def interrupt(change):
        if "epoch 1:" in change["new"]:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    bench.status.observe(interrupt, "value")
    with pytest.raises(KeyboardInterrupt):
        bench.train("generated", "mlp", **ENDLESS)
    bench.status.unobserve_all()
    settle()
    assert bench.status.value.endswith("stopped")
    assert bench.runs[0].name in bytes(bench.picture.value).decode()
    assert (bench.start_button.disabled, bench.stop_button.disabled) == (False, True)
    assert bench.frame().test_accuracy.notna().all()


@pytest.mark.parametrize(
    ("method", "name", "text", "message"),
    [
        ("gnan-k", "k", "0", "Not started: k must be a whole number"),
        ("gnan-k", "lr", "<b>", "Not started: lr must be like 0.01, not &#x27;&lt;b&gt;"),
        ("geom-gcn", "seed", "0", "only published graphs have"),
        ("mlp", "homophily", "2", "failed: homophily must lie between 0 and 1"),
        ("mlp", "split", "10", "failed: There is no split 10"),
    ],
)
def test_a_mistake_is_named_and_train_stays_usable(bench, method, name, text, message):
    bench.method.value = method
    bench.fields[name].value = text
    bench.start_button.click()
    settle()
    assert message in bench.status.value
    assert not bench.start_button.disabled


def test_the_two_hop_models_curve_is_the_mix_that_it_applies():
    run = trained("generated", "gnan-2hop", max_epochs=2)
    mix = run.model.mix(run.model.first).detach().numpy()
    expected = np.polynomial.polynomial.polyval(1 - spectra.FREQUENCIES, mix)
    assert spectra.responses(first_layer(run, 0)[0]) == pytest.approx(expected, abs=1e-6)


def test_a_hue_is_a_method_in_every_panel():
    def hue(colour):
        return rgb_to_hsv(to_rgb(colour))[0]

    runs = [trained("generated", method, max_epochs=2) for method in ("mlp", "gnan-t")]
    axes = {ax.get_label(): ax for ax in picture(runs, runs[1], "")[0].axes}
    colours = [NODE_METHODS[run.method].colour for run in runs]
    assert [line.get_color() for line in axes["loss"].lines] == colours
    heads = [line.get_color() for line in axes["filters"].lines]
    assert len(set(heads)) == 4
    for colour in [*heads, *(bar.get_facecolor() for bar in axes["hops"].patches)]:
        assert hue(colour) == pytest.approx(hue(colours[1]), abs=0.03)
