"""The report's figure. It stands apart because only it needs the plotting libraries."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from gnan_lib.site import spectra, theme
from gnan_lib.site.markup import image_figure


def layers_figure(layers: Sequence[Mapping[str, Any]]) -> str:
    """A row a layer, from ``describe_layers``, as HTML with the image inside it."""
    with matplotlib.rc_context():
        theme.apply()
        figure = Figure(figsize=(theme.WIDTH, 2.4 * len(layers)))
        rows = figure.subplots(len(layers), 2, squeeze=False)
        for number, (layer, (left, right)) in enumerate(zip(layers, rows, strict=True), 1):
            spectra.filters(left, layer["coefficients"])
            spectra.hop_bars(right, layer["by_hop"], layer["uniform"])
            left.set_title(f"Layer {number}: filters")
            right.set_title(f"Layer {number}: attention")
        return image_figure(
            theme.png(figure),
            "One colour a head. A filter that falls with frequency draws attention to a node's "
            "neighbours. One that rises turns it away from them, to the node itself and to nodes "
            "further off.",
            "For each layer, curves of response against frequency, and bars of attention against "
            "distance in hops.",
        )
