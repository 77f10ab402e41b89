"""The ways of fusing two cameras that the EADW paper compares."""

from collections.abc import Callable

import numpy as np

from lss_uav_perception.fusion.eadw import Looks, Weighing
from lss_uav_perception.fusion.evidence import Rule, dempster_shafer, sources
from lss_uav_perception.fusion.masses import Mass, combine, resolve
from lss_uav_perception.records import Array

Weigh = Callable[[Looks], Weighing]
FULL = "+ no veto of a clear sighting (shipped)"


def _by_probability(weigh: Weigh) -> Rule:
    def rule(looks: Looks) -> tuple[Mass, Array, Array]:
        weights, probabilities, _ = weigh(looks)
        assert probabilities is not None
        return Mass(probabilities, 1 - probabilities), np.zeros(len(looks)), weights

    return rule


def _voting(looks: Looks) -> tuple[Mass, Array, Array]:
    """Each camera votes for or against. A tie goes to the surer voter."""
    chances = looks.probabilities
    votes = (chances > 0.5).sum(1)
    probabilities = np.where(votes == 2, chances.max(1), np.where(votes == 1, chances.max(1) ** 4, chances.min(1)))
    return Mass(probabilities, 1 - probabilities), np.zeros(len(looks)), np.full((len(looks), 2), 0.5)


def _combined(weigh: Weigh, handle_conflict: bool) -> Rule:
    def rule(looks: Looks) -> tuple[Mass, Array, Array]:
        weighing = weigh(looks)
        masses, qualities = sources(looks, weighing), (weighing.weights[:, 0], weighing.weights[:, 1])
        return *(
            resolve(*masses, qualities, weighing.curves) if handle_conflict else combine(*masses)
        ), weighing.weights

    return rule


def rules(adaptive: Weigh, average: Weigh) -> dict[str, Rule]:
    return {
        "feature average": _by_probability(average),
        "voting": _voting,
        "EADW": _by_probability(adaptive),
        "EADW + D-S": _combined(adaptive, False),
        "+ conflict handling": _combined(adaptive, True),
        FULL: dempster_shafer(adaptive),
    }
