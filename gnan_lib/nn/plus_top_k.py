"""The GNAN+ of saved models that have a setting ``k``, for prediction only."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from gnan_lib.nn.baselines import LinearLayer
from gnan_lib.nn.deep import NORMS
from gnan_lib.spectral.attention import TopKAttention
from gnan_lib.spectral.basis import Basis
from gnan_lib.spectral.filters import walk_coefficients
from gnan_lib.spectral.gather import Features
from gnan_lib.spectral.signature import signature
from gnan_lib.spectral.topk import Selector, candidate_list

_LAST = -1e4
"""As the coefficient of T_0 = I, this ranks the node itself last and changes no other pair."""


class TopKPlus(nn.Module):
    """Each head weighs the ``k`` other nodes where its wavelet is largest, by the wavelet."""

    def __init__(self, inputs: int, classes: int, settings: dict[str, Any]) -> None:
        super().__init__()
        self.settings = settings
        hidden, layers, heads, order = (settings[n] for n in ("hidden", "layers", "heads", "order"))
        self.convs = nn.ModuleList()
        for width in [inputs, hidden][:layers]:
            self.convs.append(conv := nn.ModuleDict({"own": LinearLayer(width, hidden)}))
            conv["filter"] = nn.ParameterDict({"departure": torch.empty(heads, order + 1)})
            conv.weight = nn.Parameter(torch.empty(width, hidden // heads))
        self.norms = nn.ModuleList(NORMS[settings["norm"]](hidden) for _ in range(layers))
        self.classifier = LinearLayer(hidden, classes)
        self.from_signature = nn.Parameter(torch.empty(order + 1, hidden))
        self.gains = nn.Parameter(torch.empty(2 + heads))
        self.standard = nn.Parameter(torch.empty(2, order + 1))

    @torch.no_grad()
    def forward(self, x: Features, edge_index: Tensor) -> Any:
        convs: Any = self.convs
        settings, order, departure = (
            self.settings,
            self.settings["order"],
            convs[0].filter.departure,
        )
        basis, limit = (
            Basis(edge_index, x.shape[0], order, departure.dtype),
            settings.get("candidates"),
        )
        selector = Selector(
            basis, settings["k"], among=candidate_list(basis, limit) if limit else None
        )
        start = walk_coefficients(order)[1 + torch.arange(len(departure)) % order].to(departure)
        coefficients = functional.pad((start + departure)[:, 1:], (1, 0), value=_LAST)
        choice = selector(coefficients)[0]
        wavelets = choice.values.where(choice.values > _LAST / 2, 0)
        evened = (wavelets.square().sum(2, keepdim=True) + 1e-6) ** (-settings["evenness"] / 2)
        choice.weights.copy_(wavelets * evened * self.gains[2:, None].cpu())
        attention = TopKAttention(choice, coefficients)
        shapes = (signature(selector) - self.standard[1]) / self.standard[0]
        scale = self.gains[1] * settings["structure"] / (order + 1) ** 0.5
        for depth, norm in enumerate(self.norms):
            conv = convs[min(depth, 1)]
            own = conv.own(x)
            own = own + x if depth else own * self.gains[0] + shapes @ self.from_signature * scale
            x = norm(own + attention.aggregate(x @ conv.weight, 0).flatten(1)).relu()
        return self.classifier(x)
