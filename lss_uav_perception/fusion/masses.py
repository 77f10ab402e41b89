"""Dempster-Shafer evidence on {present, absent}. Equation numbers are those of the EADW paper.

Only operators and methods that numpy and torch share are used, so training differentiates this same code.
"""

import math
from functools import reduce
from typing import Any, NamedTuple

Values = Any  # an array or a tensor, one value for each target

KAPPA = 0.97  # above the belief that "present" takes, or one camera alone could never report
FUSED_KAPPA, FUSED_LAMBDA, FUSED_GAMMA = 0.9, 0.6, 0.1
MODERATE_CONFLICT, SEVERE_CONFLICT = 0.3, 0.7
XI = 0.9
FUSED_UNSURE = 0.3  # ignorance from which the fused source counts as highly uncertain


class Mass(NamedTuple):
    present: Values
    absent: Values

    @property
    def ignorance(self) -> Values:
        return 1 - self.present - self.absent

    @property
    def plausibility(self) -> Values:
        """Belief is the mass on `present` itself."""
        return 1 - self.absent


class Curve(NamedTuple):
    """One camera's parameters in Eq. 20."""

    beta: Values
    tau: Values
    gamma: Values


CURVES = (Curve(8.0, 0.5, 0.3), Curve(8.0, 0.5, 0.2))  # visible, infrared


def camera_mass(probability: Values, curve: Curve) -> Mass:
    """Eq. 20, centred and closed: kappa (1 - gamma (1 - max P)) is shared out by sigmoid(beta (P - tau))."""
    committed = KAPPA * (1 - curve.gamma * (0.5 - abs(probability - 0.5)))
    present = committed / (1 + math.e ** (curve.beta * (curve.tau - probability)))
    return Mass(present, committed - present)


def fused_mass(probability: Values) -> Mass:
    """Eq. 19, kappa max(0, 2 P - lambda), held to kappa."""
    return Mass(*(FUSED_KAPPA * (2 * p - FUSED_LAMBDA).clip(0, 1) for p in (probability, 1 - probability)))


def discount(mass: Mass, reliability: Values) -> Mass:
    """Shafer's discounting: what is not relied on becomes ignorance."""
    return Mass(mass.present * reliability, mass.absent * reliability)


def combine(*masses: Mass) -> tuple[Mass, Values]:
    """Eqs. 21 and 22: Dempster's rule, and the conflict K. Total conflict gives ignorance."""
    ignorance, not_absent, not_present = (
        reduce(lambda a, b: a * b, terms)
        for terms in zip(*((m.ignorance, 1 - m.absent, 1 - m.present) for m in masses), strict=True)
    )
    agreement = (not_absent + not_present - ignorance).clip(1e-12, 1)
    return Mass(*((side - ignorance).clip(0, 1) / agreement for side in (not_absent, not_present))), 1 - agreement


def resolve(
    visible: Mass, infrared: Mass, fused: Mass, qualities: tuple[Values, Values], curves: tuple[Curve, ...]
) -> tuple[Mass, Values]:
    """Eqs. 23 and 24: under conflict, each source is first discounted by (Q / max Q) (1 - gamma) xi.

    The conflict returned is that before the discounting.
    """
    _, conflict = combine(visible, infrared, fused)
    best = (qualities[0] + qualities[1] + abs(qualities[0] - qualities[1])) / 2
    reliabilities = [quality / best * (1 - curve.gamma) * XI for quality, curve in zip(qualities, curves, strict=True)]
    adjustment = (1 + 0.2 * (conflict >= SEVERE_CONFLICT)) * (1 - 0.2 * (fused.ignorance >= FUSED_UNSURE))
    reliabilities.append((1 - FUSED_GAMMA) * XI * adjustment)
    conflicting, sources = conflict >= MODERATE_CONFLICT, zip((visible, infrared, fused), reliabilities, strict=True)
    return combine(*(discount(mass, 1 - conflicting * (1 - reliability)) for mass, reliability in sources))[0], conflict
