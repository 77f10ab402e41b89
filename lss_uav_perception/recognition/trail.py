"""CSAFF's two inputs, from what the tracker reported of one target in one camera."""

import numpy as np

from lss_uav_perception.records import Array

POINTS, STEP_S = 100, 1 / 30  # the paper's sequence length
STACK_CHIPS, STACK_STEP_S = 8, 1 / 15
FEATURES = 9
MAX_GAP_S = 0.2  # a longer one is masked
BLUR_PX = 2.0  # added to a span, because the size of a dot is mostly the lens's

_AGO_S = np.arange(POINTS)[::-1] * STEP_S
_STACK_AGO_S = np.arange(STACK_CHIPS)[::-1] * STACK_STEP_S


def stack_rows(times_s: Array) -> Array:
    """The sightings that make up the image, oldest first. A young track is played back and forth to fill it."""
    age_s = max(times_s[-1] - times_s[0], 1e-6)
    ago_s = age_s - np.abs(_STACK_AGO_S % (2 * age_s) - age_s)
    return np.rint(np.interp(times_s[-1] - ago_s, times_s, np.arange(len(times_s)))).astype(int)


def sequence(times_s: Array, centres: Array, sizes: Array) -> Array:
    """(POINTS, FEATURES), ending at the last sighting. `centres` have the camera's motion removed.

    Lengths are in the target's own spans, so nothing here tells where it is or how far away. The columns are
    its mean velocity, its velocity about that mean, its distance from a straight and steady flight, the swings
    of its width and height, and the mask.
    """
    grid_s = times_s[-1] - _AGO_S
    grid_s = grid_s[grid_s >= times_s[0] - STEP_S / 2]
    rows = np.zeros((POINTS, FEATURES), np.float32)
    if len(grid_s) < 2:
        return rows
    path, size = (np.interp(grid_s, times_s, pair[:, 0] + 1j * pair[:, 1]) for pair in (centres, sizes + BLUR_PX))
    mean_size, elapsed_s = size.mean(), grid_s - grid_s.mean()
    path = (path - path.mean()) / max(mean_size.real, mean_size.imag)
    drift = path @ elapsed_s / (elapsed_s @ elapsed_s)
    wander = path - drift * elapsed_s
    pairs = np.empty((len(grid_s), 3), complex)
    pairs[:, 0], pairs[0, 1], pairs[1:, 1], pairs[:, 2] = (
        drift,
        0,
        (wander[1:] - wander[:-1]) / (3 * STEP_S),
        3 * wander,
    )
    known = rows[-len(grid_s) :]
    known[:, :6] = np.arcsinh(pairs.view(float))
    known[:, 6], known[:, 7], known[:, 8] = (
        6 * (size.real / mean_size.real - 1),
        6 * (size.imag / mean_size.imag - 1),
        1,
    )
    after = np.minimum(times_s.searchsorted(grid_s - 1e-4), len(times_s) - 1)
    known[np.minimum(times_s[after] - grid_s, np.abs(grid_s - times_s[after - 1])) > MAX_GAP_S / 2] = 0
    return rows


class Trail:
    """The last few seconds of one target in one camera."""

    def __init__(self) -> None:
        self._rows: list[list[float]] = []  # time, centre, size
        self._chips: list[Array] = []

    def add(self, row: list[float], chip: Array) -> None:
        if self._rows and row[0] - self._rows[-1][0] < 0.7 * STEP_S:  # bounds what a very fast camera costs
            return
        self._rows.append(row)
        self._chips.append(chip)
        while row[0] - self._rows[0][0] > POINTS * STEP_S:
            del self._rows[0], self._chips[0]

    def inputs(self) -> tuple[Array, Array]:
        rows = np.array(self._rows)
        chips = np.stack([self._chips[row] for row in stack_rows(rows[:, 0]).tolist()])
        return chips, sequence(rows[:, 0], rows[:, 1:3], rows[:, 3:])
