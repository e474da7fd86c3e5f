"""Splits for graphs that come without any."""

import torch
from torch import Tensor


def stratified_masks(labels: Tensor, count: int = 1) -> tuple[Tensor, Tensor, Tensor]:
    """Seeded 48/32/20 training, validation and test masks, ``[N, count]``, as Geom-GCN's are.

    Each class is divided in those proportions, and always trains on at least one node. Nodes
    labelled -1 are in no mask.
    """
    labels = labels.cpu()
    share = torch.full((len(labels), count), torch.nan)
    for split in range(count):
        generator = torch.Generator().manual_seed(split)
        for label in labels[labels >= 0].unique():
            members = (labels == label).nonzero().flatten()
            share[members, split] = torch.randperm(len(members), generator=generator) / len(members)
    return share < 0.48, (share >= 0.48) & (share < 0.8), share >= 0.8
