"""What GNAN+ can be trained without, and what takes its place. This imports no PyTorch."""

INGREDIENTS = {
    "own-path": "A layer reads other nodes only",
    "two-hops": "The second head is silent",
    "evenness": "The first layer's heads are as the later ones'",
    "signature": "The first layer reads features only",
    "gains": "Evidence damps no path",
    "smoothing": "The logits stay as they are, and the heads keep their whole gains",
    "residuals": "No layer's input is added to its output",
    "normalisation": "No layer's output is normalised",
    "shared-weights": "Every layer has its own weights",
}
