from gnan_lib.report.workbench import Workbench


def test_moving_a_slider_retrains_and_redraws():
    bench = Workbench(epochs=2, homophily=0.9)
    before = bytes(bench.picture.value)
    bench.sliders["k"].value = 1
    assert bytes(bench.picture.value) != before
    assert "after epoch 2 of 2" in bench.status.value
    assert "<img" in bench._repr_mimebundle_()["text/html"]
