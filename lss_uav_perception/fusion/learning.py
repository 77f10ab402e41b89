"""Learns a registration, and its time offset, from targets that move together in both views.

Any two straight flights can be laid on each other, so agreement alone proves nothing. What counts is
how many distinct straight stretches, in space and time, the agreeing points are made of.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lss_uav_perception.fusion.paths import PathLog, Paths
from lss_uav_perception.fusion.registration import Registration, transform
from lss_uav_perception.records import Array

GRID_S, STRIDE = 1 / 60, 3  # visible paths lie on the grid, and thermal ones on every third point of it
WINDOW_S, MAX_OFFSET_S = 7.0, 1.05
NUDGES = np.arange(-3, 4)  # grid steps by which an offset is varied
SEED_PATHS, SEEDS, MIN_SAMPLES = 6, 3, 12
MAX_ROTATION_DEG, MAX_SCALE, MAX_SIZE_RATIO = 15.0, 12.0, 3.0
MIN_SHARE = 0.6  # of one camera's points that must find a partner
MIN_STRETCHES = 5
NEARLY_ALL = 0.9  # with this share, one stretch fewer is enough
CELLS = 6  # across the thermal view; each remembers one pair of points

_REACH = round(MAX_OFFSET_S / GRID_S) + NUDGES[-1] + 1


class Matches(NamedTuple):
    infrared: Array  # (m,) points
    visible: Array  # (m, nudges) their partners, at the offset and at each nudge of it
    tolerances: Array  # (m,) visible px
    paths: Array  # (m,) the thermal path
    steps: Array  # (m,) the place in it
    share: float


def _mapped(matrix: Array, points: Array) -> Array:
    return transform(matrix, np.stack([points.real, points.imag], -1)) @ (1, 1j)


def _matrix(a: complex, b: complex, c: complex = 0j) -> Array:
    """Of z -> a z + b + c conj(z). Without c, it is a similarity."""
    return np.array([[(a + c).real, (c - a).imag, b.real], [(a + c).imag, (a - c).real, b.imag], [0, 0, 1]])


class Window:
    """The last few seconds of both cameras, with room for offsets around `offset_s`."""

    def __init__(self, infrared: Paths, visible: Paths, offset_s: float, sizes: tuple[int, ...]) -> None:
        self.infrared, self.visible, self.offset_s, self.sizes = infrared, visible, offset_s, sizes
        self._steps = _REACH + STRIDE * np.arange(infrared.points.shape[1])

    @classmethod
    def of(
        cls,
        visible: PathLog,
        infrared: PathLog,
        end_s: float,
        offset_s: float,
        sizes: tuple[int, ...],
        seconds: float = WINDOW_S,
    ) -> "Window | None":
        """`end_s` is on the visible camera's clock."""
        count = round(seconds / GRID_S)
        times_s = end_s + GRID_S * np.arange(-count - _REACH, _REACH + 1)
        thermal = infrared.paths(times_s[_REACH : _REACH + count : STRIDE] - offset_s, end_s - offset_s)
        seen = thermal and visible.paths(times_s, end_s)
        return cls(thermal, seen, offset_s, sizes) if thermal and seen else None

    def seeds(self) -> list[Registration]:
        """The similarities that best lay one thermal path on one visible path, each at its best offset."""
        lags = np.arange(-_REACH + NUDGES[-1] + 1, _REACH - NUDGES[-1])
        u, v = self.infrared.points[:SEED_PATHS].astype(complex), self.visible.points[:SEED_PATHS].astype(complex)
        has_u, has_v = np.isfinite(u).astype(float), np.isfinite(v).astype(float)
        u, v = np.nan_to_num(u), np.nan_to_num(v)
        has_v, squares, v = (
            plane[:, lags[:, None] + self._steps].reshape(-1, len(self._steps)).T for plane in (has_v, abs(v) ** 2, v)
        )
        count = np.maximum(has_u @ has_v, 1)
        mean_u, mean_v = (u.real @ has_v + 1j * (u.imag @ has_v)) / count, has_u @ v / count
        spread_u = np.maximum(abs(u) ** 2 @ has_v / count - abs(mean_u) ** 2, 1e-3)
        spread_v = np.maximum(has_u @ squares / count - abs(mean_v) ** 2, 1e-3)
        a = (u.conj() @ v / count - mean_u.conj() * mean_v) / spread_u
        scale = np.maximum(abs(a), 1e-6)
        size_ratio = np.repeat(
            (self.visible.spans[:SEED_PATHS] + 4) / (self.infrared.spans[:SEED_PATHS, None] + 4), len(lags), 1
        )
        plausible = (count >= MIN_SAMPLES) & (abs(np.angle(a, deg=True)) < MAX_ROTATION_DEG)
        plausible &= (abs(np.log(scale)) < np.log(MAX_SCALE)) & (
            abs(np.log(size_ratio / scale)) < np.log(MAX_SIZE_RATIO)
        )
        unexplained = np.maximum(spread_v - scale**2 * spread_u, 0) + 0.5
        scores = (plausible * np.sqrt(count) * np.log(spread_v / unexplained / 4)).reshape(-1, len(lags))
        seeds = []
        for pair in np.argsort(-scores.max(1))[:SEEDS]:
            if scores[pair, lag := scores[pair].argmax()] > 0:
                best_a, best_u, best_v = (values.flat[pair * len(lags) + lag] for values in (a, mean_u, mean_v))
                seeds.append(
                    Registration(
                        _matrix(best_a, best_v - best_a * best_u), self.offset_s + lags[lag] * GRID_S, self.sizes
                    )
                )
        return seeds

    def _lag(self, registration: Registration) -> int:
        reach = _REACH - NUDGES[-1] - 1
        return min(max(round((registration.offset_s - self.offset_s) / GRID_S), -reach), reach)

    def match(self, registration: Registration, slack: float = 1.0) -> Matches:
        """Each thermal point with the visible point that it lands on, whichever tracklets they belong to."""
        steps, scale = self._steps + self._lag(registration), registration.scale
        landed, seen = (
            _mapped(registration.matrix, self.infrared.points).astype(np.complex64),
            self.visible.points[:, steps],
        )
        tolerances = slack * (3 * max(scale, 1) + 0.35 * scale * self.infrared.spans)
        distances = abs(landed[:, None] - seen)
        near = distances < tolerances[:, None, None]
        paths, columns = np.nonzero(near.any(1))
        partners = np.where(near[paths, :, columns], distances[paths, :, columns], np.inf).argmin(1)
        # Only a point in both views, at a time when both saw something, could have found a partner.
        landed_back = _mapped(np.linalg.inv(registration.matrix), seen)
        chances = [
            int(((z.real > 0) & (z.real < w) & (z.imag > 0) & (z.imag < h) & np.isfinite(other).any(0)).sum())
            for z, (w, h), other in ((landed, self.sizes[:2], seen), (landed_back, self.sizes[2:], landed))
        ]
        share = max(len(paths) / max(chances[0], 1), near.any(0).sum() / max(chances[1], 1))
        visible = self.visible.points[partners[:, None], steps[columns, None] + NUDGES]
        return Matches(self.infrared.points[paths, columns], visible, tolerances[paths], paths, columns, float(share))

    def refit(self, registration: Registration, matches: Matches, anchors: Array | None = None) -> Registration:
        """Correct it by robust least squares. `anchors` are rows of a thermal and a visible point to keep to."""
        whole = np.isfinite(matches.visible).all(1)
        if whole.sum() < MIN_SAMPLES:
            return registration
        u, v = _mapped(registration.matrix, matches.infrared[whole]), matches.visible[whole].astype(complex)
        middle, fresh, unit = u.mean(), len(u), float(np.median(matches.tolerances))
        weights = np.full(fresh, CELLS / fresh)
        if anchors is not None and len(anchors):
            u, weights = (
                np.concatenate([u, _mapped(registration.matrix, anchors[:, 0])]),
                np.concatenate([weights, np.ones(len(anchors))]),
            )
            v = np.concatenate([v, np.repeat(anchors[:, 1:], len(NUDGES), 1)])
        design, errors = np.column_stack([u - middle, np.ones(len(u)), (u - middle).conj()]), v - u[:, None]
        # Scale and rotation change only as far as the points are spread, and the pixels' shape more reluctantly.
        stiffness, robust, best = np.diag([(2 * unit) ** 2, 0, (12 * unit) ** 2]), weights, len(NUDGES) // 2
        for _ in range(3):
            weighted = design.conj().T * robust
            solutions = np.linalg.solve(weighted @ design + stiffness, weighted @ errors)
            misses = abs(errors - design @ solutions) / unit
            # A straight, steady flight says nothing of the offset, which then stays as it is.
            costs = (
                weights @ np.log1p(4 * misses**2)
                + 0.01 * (NUDGES + self._lag(registration) - (registration.offset_s - self.offset_s) / GRID_S) ** 2
            )
            best = int(costs.argmin())
            robust = weights / (1 + 4 * misses[:, best] ** 2)
        inner = min(max(best, 1), len(NUDGES) - 2)
        before, at, after = costs[inner - 1 : inner + 2]
        part = np.clip((before - after) / (2 * max(before - 2 * at + after, 1e-9)), -0.5, 0.5) * (inner == best)
        da, db, dc = solutions[:, best]
        return replace(
            registration,
            matrix=_matrix(1 + da, db - da * middle - dc * middle.conjugate(), dc) @ registration.matrix,
            offset_s=float(self.offset_s + (self._lag(registration) + NUDGES[best] + part) * GRID_S),
            residual_px=float(np.median(misses[:fresh, best]) * unit),
        )

    def stretches(self, registration: Registration, matches: Matches) -> int:
        """How many straight, steady flights it takes to account for the matched points, up to MIN_STRETCHES."""
        points = self.infrared.points
        last = points.shape[1] - 1
        paths, steps = (rows[:: 1 + len(matches.paths) // 160] for rows in (matches.paths, matches.steps))
        later, earlier = np.minimum(steps + 3, last), np.maximum(steps - 3, 0)
        velocities = np.nan_to_num((points[paths, later] - points[paths, earlier]) / (later - earlier))
        here = points[paths, steps]
        reach = 3 + (5 * registration.residual_px + 2) / registration.scale
        covers = abs(here[:, None] + velocities[:, None] * (steps - steps[:, None]) - here) < reach
        open_points, least = np.ones(len(here), bool), max(2, len(here) // 50)
        for count in range(MIN_STRETCHES):
            covered = covers[:, open_points].sum(1)
            if covered.max(initial=0) < least:
                return count
            open_points &= ~covers[covered.argmax()]
        return MIN_STRETCHES

    def learn(self) -> tuple[Registration, Matches] | None:
        """A registration that chance would not give, if there is one."""
        for registration in self.seeds():
            matches = self.match(registration, 1.5)
            for _ in range(2):
                if matches.share >= MIN_SHARE / 2:
                    registration = self.refit(registration, matches)
                    matches = self.match(registration)
            proven = matches.share >= MIN_SHARE and registration.residual_px
            if proven and self.stretches(registration, matches) >= MIN_STRETCHES - (matches.share >= NEARLY_ALL):
                return registration, matches
        return None


class Anchors:
    """A pair of points for each part of the view, so that one hovering target does not undo what others showed."""

    def __init__(self, given: Registration | None = None) -> None:
        self._cells: dict[complex, tuple[complex, complex]] = {}
        if given:
            width, height = given.sizes[2:]
            points = np.array([complex(x * width, y * height) for x in (0.25, 0.75) for y in (0.25, 0.75)])
            self.add(points, _mapped(given.matrix, points), given.sizes)

    def add(self, infrared: Array, visible: Array, sizes: tuple[int, ...]) -> None:
        cells = infrared.real * CELLS // sizes[2] + 1j * (infrared.imag * CELLS // sizes[3])
        for cell in np.unique(cells[np.isfinite(visible)]).tolist():
            inside = (cells == cell) & np.isfinite(visible)
            self._cells[cell] = infrared[inside].mean(), visible[inside].mean()

    def points(self) -> Array:
        return np.array(list(self._cells.values()), complex).reshape(-1, 2)
