"""Random three-dimensional models of things that fly.

Model axes are x forward, y left, z up. Every model is about one unit across.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lss_uav_perception.records import Array


class Part(NamedTuple):
    """A rod between two points, or a plate through three or more."""

    points: Array
    radius: float
    shade: float  # 0 to 1, from the darkest paint on the model to the lightest
    heat: float  # 0 to 1, from the coolest part to the hottest
    opacity: float = 1.0


Point = Sequence[float] | Array
Airframe = Callable[[float], list[Part]]  # the parts at a time in seconds


def _part(points: Sequence[Point] | Array, radius: float, shade: float, heat: float, opacity: float = 1.0) -> Part:
    return Part(np.array(points, float), radius, shade, heat, opacity)


def _both_sides(part: Part) -> list[Part]:
    return [part, part._replace(points=part.points * (1, -1, 1))]


def _rotor(hub: Array, radius: float, opacity: float) -> Part:
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    rim = radius * np.stack([np.cos(angles), np.sin(angles), 0 * angles], 1)
    return _part(rim + hub, 0.004, 0.3, 0.3, opacity)


def _blades(hub: Array, radius: float, angle: float, opacity: float) -> Part:
    tip = radius * np.array([np.cos(angle), np.sin(angle), 0])
    return _part([hub - tip, hub + tip], 0.008, 0.1, 0.35, opacity)


def multirotor(rng: Generator, rotors: int = 0) -> Airframe:
    u = rng.uniform
    count = rotors or rng.choice([3, 4, 4, 4, 4, 4, 4, 6, 6, 8])
    rotor, body, length, paint = u(0.13, 0.22) * (4 / count) ** 0.5, u(0.04, 0.1), u(0.02, 0.2), u(0.3, 1)
    lift, arm, arm_heat, motor_heat = u(-0.03, 0.09), u(0.01, 0.03), u(0.25, 0.8), u(0.6, 1)
    angles = (np.arange(count) + rng.choice([0.5, 0.5, 0.5, 0])) * 2 * np.pi / count
    hubs = np.stack([np.cos(angles) * u(0.3, 0.42), np.sin(angles) * 0.4, lift + 0 * angles], 1)
    parts = [_part([(-length, 0, 0), (length, 0, 0)], body, paint, u(0.6, 1))]
    arm_paint, motor, foot, guard = u(0, 1), u(0.022, 0.04), u(0, 0.18) * (rng.random() < 0.5), rng.random() < 0.2
    for hub in hubs:
        parts.append(_part([hub * (0.2, 0.1, 0), hub], arm, arm_paint, arm_heat))
        parts.append(_part([hub - (0, 0, 0.02), hub + (0, 0, 0.03)], motor, 0.1, motor_heat))
        parts.append(_part([hub, hub - (0, 0, foot)], 0.012, arm_paint, 0.4))
        if guard:
            rim = _rotor(hub, rotor, 1).points
            parts += [_part([a, b], 0.008, arm_paint, arm_heat) for a, b in zip(rim, np.roll(rim, 1, 0), strict=True)]
    if rng.random() < 0.45:
        drop, track = u(0.18, 0.32), u(0.1, 0.2)
        parts += _both_sides(_part([(0, 0.06, 0), (0, track, -drop)], 0.012, paint, 0.4))
        parts += _both_sides(_part([(-0.14, track, -drop), (0.14, track, -drop)], 0.01, paint, 0.35))
    if rng.random() < 0.7:
        camera = (length * u(0, 1), 0, -body - u(0, 0.09))
        parts.append(_part([(camera[0], 0, 0), camera], u(0.025, 0.06), 0.0, u(0.5, 1)))
    blur, sharp, spin = u(0, 0.3), u(0.3, 0.9) * (rng.random() < 0.5), u(200, 400, count)

    def at(time_s: float) -> list[Part]:
        tops = hubs + (0, 0, 0.05)
        discs = [_rotor(top, rotor, blur) for top in tops]
        blades = [_blades(top, rotor, rate * time_s, sharp) for top, rate in zip(tops, spin, strict=True) if sharp]
        return parts + discs + blades

    return at


def _flapper(rng: Generator, bionic: bool) -> Airframe:
    u = rng.uniform
    body, length, chord, tail = u(0.035, 0.07), u(0.07, 0.15), u(0.12, 0.24), u(0.08, 0.2)
    paint, neck, sweep = u(0, 1), u(0.05, 0.13), u(0, 0.16)
    # A machine beats stiff, cold wings steadily. A bird folds warm ones at the wrist, and glides.
    rate_hz, phase, swing = u(3, 6) if bionic else u(2.5, 9), u(0, 2 * np.pi), u(0.5, 1)
    wing_heat, wing_paint, glide_hz = u(0.05, 0.25) if bionic else u(0.3, 0.8), u(0, 0.7), u(0.1, 0.4)
    parts = [
        _part([(-length, 0, 0), (length * 0.7, 0, 0)], body * (0.7 if bionic else 1), paint, 1.0 if bionic else 0.85),
        _part([(length * 0.7, 0, 0), (length + neck, 0, 0.01)], body * 0.55, paint, 0.2 if bionic else 1.0),
        _part([(-length, 0, 0), (-length - tail, tail / 2.5, 0), (-length - tail, -tail / 2.5, 0)], 0.008, paint, 0.3),
    ]

    def at(time_s: float) -> list[Part]:
        effort = 1.0 if bionic else float(np.clip(1.4 + 2 * np.sin(2 * np.pi * glide_hz * time_s + 7 * phase), 0, 1))
        beat = 2 * np.pi * rate_hz * time_s + phase
        inner = 0.15 + effort * swing * np.sin(beat)
        outer = inner if bionic else -0.1 + effort * 1.2 * swing * np.sin(beat - 0.8)
        wrist = np.array([chord * 0.6, 0.22 * np.cos(inner), 0.22 * np.sin(inner)])
        tip = wrist + (-chord * 0.5 - sweep, 0.28 * np.cos(outer), 0.28 * np.sin(outer))
        trailing = wrist - (chord, 0, 0)
        arm = _part([(chord / 2, 0, 0), wrist, trailing, (-chord / 2, 0, 0)], 0.012, wing_paint, wing_heat)
        hand = _part([wrist, tip, trailing], 0.008, wing_paint * 0.6, wing_heat * 0.7)
        return parts + _both_sides(arm) + _both_sides(hand)

    return at


def bird(rng: Generator) -> Airframe:
    return _flapper(rng, bionic=False)


def bionic_drone(rng: Generator) -> Airframe:
    return _flapper(rng, bionic=True)


def airplane(rng: Generator) -> Airframe:
    u = rng.uniform
    jet, paint, skin = rng.random() < 0.6, u(0.5, 1), u(0.3, 0.8)
    sweep, height = (u(0.1, 0.25), -0.02) if jet else (0.0, u(-0.04, 0.06))
    root, tip, fin = u(0.12, 0.2), u(0.04, 0.1), u(0.13, 0.2)
    parts = [
        _part([(-0.2, 0, 0), (0.42, 0, 0)], u(0.04, 0.06), paint, skin),
        _part([(-0.48, 0, 0.02), (-0.2, 0, 0)], 0.028, paint, skin),
        _part([(-0.3, 0, 0.03), (-0.45, 0, fin), (-0.5, 0, fin), (-0.47, 0, 0.03)], 0.007, u(0, 1), skin),
    ]
    wing = [(0.15, 0, height), (0.12 - sweep, 0.5, height + 0.04), (0.12 - sweep - tip, 0.5, height + 0.04)]
    parts += _both_sides(_part([*wing, (0.15 - root, 0, height)], 0.009, paint * 0.5, skin * 0.8))
    parts += _both_sides(_part([(-0.36, 0, 0.03), (-0.47, 0.17, 0.04), (-0.48, 0, 0.03)], 0.006, paint * 0.5, skin))
    engine = [(0.05, 0.17, height - 0.035), (0.17, 0.17, height - 0.035)] if jet else [(0.36, 0, 0), (0.44, 0, 0)]
    parts += _both_sides(_part(engine, 0.03, 0.2, 1.0))
    return lambda time_s: parts


def helicopter(rng: Generator) -> Airframe:
    u = rng.uniform
    paint, skin, cabin, blur, sharp, spin = u(0, 1), u(0.4, 0.8), u(0.075, 0.11), u(0, 0.12), u(0.3, 1), u(25, 45)
    hub = np.array([0.12, 0, cabin + 0.07])
    parts = [
        _part([(0.04, 0, 0), (u(0.2, 0.3), 0, -0.01)], cabin, paint, skin),
        _part([(-0.48, 0, 0.05), (0, 0, 0.03)], 0.024, paint, skin),
        _part([(-0.46, 0, 0), (-0.52, 0, 0.16)], 0.022, u(0, 1), skin),
        _part([(0, 0, cabin), (0.14, 0, cabin)], 0.04, 0.2, 1.0),
        _part([(0.12, 0, 0), hub], 0.012, 0.1, 0.8),
        *_both_sides(_part([(0, 0.08, -cabin - 0.05), (0.3, 0.08, -cabin - 0.05)], 0.007, 0.1, 0.3)),
        _rotor(hub, 0.45, blur),
    ]
    return lambda time_s: parts + [_blades(hub, 0.45, spin * time_s + turn, sharp) for turn in (0, np.pi / 2)]


class Kind(NamedTuple):
    label: str
    build: Callable[[Generator], Airframe]


KINDS = {
    "multirotor": Kind("drone", multirotor),
    "bionic": Kind("drone", bionic_drone),
    "bird": Kind("bird", bird),
    "airplane": Kind("aircraft", airplane),
    "helicopter": Kind("aircraft", helicopter),
}
