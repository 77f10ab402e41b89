"""Environment-aware dynamic weighting (the EADW paper's Eqs. 12 and 14-17), for each target."""

import torch
from torch import Tensor, nn

from lss_uav_perception.fusion.eadw import CONTEXT, WEATHER_TERMS
from lss_uav_perception.fusion.masses import CURVES
from lss_uav_perception.records import Preset

HIDDEN = 16


class EadwNetwork(nn.Module):
    """Reads `fusion.eadw.network_input`, and gives the rows that `fusion.eadw.weighing_of` reads.

    Without `adaptive`, the weights are fixed at a half: the paper's feature average.
    """

    def __init__(self, preset: Preset, widths: tuple[int, ...], adaptive: bool = True) -> None:
        super().__init__()
        self.widths, self.adaptive, common = widths, adaptive, 512 if preset == "paper" else 24
        self.weather = nn.Linear(3, 3, bias=False)
        # Eq. 14 shares one scorer, which cannot tell the cameras apart. Each has its own.
        self.scorers = nn.ModuleList(
            nn.Sequential(nn.Linear(CONTEXT + 1, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 1)) for _ in widths
        )
        self.projections = nn.ModuleList(nn.Linear(width + 2, common) for width in widths)
        self.head = nn.Sequential(nn.ReLU(), nn.Linear(common, 1))
        self.curves = nn.Parameter(torch.tensor(CURVES).flatten())

    def environment(self, contexts: Tensor) -> Tensor:
        """Eq. 12 in its place: softmax(W (rain, visibility, humidity))."""
        weather = self.weather(contexts[:, WEATHER_TERMS]).softmax(1)
        return torch.cat([contexts[:, : WEATHER_TERMS.start], weather, contexts[:, WEATHER_TERMS.stop :]], 1)

    def forward(self, rows: Tensor) -> tuple[Tensor]:
        contexts, logits, seen, *features = rows.split([CONTEXT, 2, 2, *self.widths], 1)
        environment, confidences = self.environment(contexts), torch.sigmoid(logits) * seen
        scores = [scorer(torch.cat([environment, confidences[:, m, None]], 1)) for m, scorer in enumerate(self.scorers)]
        weights = (torch.cat(scores, 1) * self.adaptive).softmax(1)
        projected = [
            project(torch.cat([features[m] / (1 + features[m].abs()), logits[:, m, None] / 3, seen[:, m, None]], 1))
            for m, project in enumerate(self.projections)
        ]
        fused = weights[:, :1] * projected[0] + weights[:, 1:] * projected[1]
        # The head corrects the detectors' own calibrated logits, which were learnt from far more data.
        probability = torch.sigmoid(self.head(fused) + 2 * (weights * logits).sum(1, keepdim=True))
        return (torch.cat([weights, probability, self.curves.expand(rows.shape[0], -1)], 1),)
