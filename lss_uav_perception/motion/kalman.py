"""Constant-velocity Kalman filters in seconds, for many boxes at once."""

from dataclasses import dataclass

import numpy as np

from lss_uav_perception.records import Array, Table

SIZE_FOLLOW = 0.35


def centres_of(boxes: Array) -> Array:
    return boxes[:, :2] + boxes[:, 2:] / 2


def boxes_of(centres: Array, sizes: Array) -> Array:
    return np.concatenate([centres - sizes / 2, sizes], 1)


def in_view(boxes: Array, size: tuple[int, ...]) -> Array:
    """Whether each centre is in the frame, give or take a pixel or two."""
    centres = centres_of(boxes)
    return np.asarray(((centres > -2) & (centres < (size[0] + 2, size[1] + 2))).all(1))


def _spans(sizes: Array) -> Array:
    return np.maximum(sizes[:, 0], sizes[:, 1])


def _measurement_variance(sizes: Array) -> Array:
    return (0.8 + 0.05 * _spans(sizes)) ** 2


@dataclass
class Filters(Table):
    """Both axes have the same noise, so one 2x2 covariance of position and velocity serves them both.

    Every noise grows with the box: what looks larger is nearer, and crosses more pixels a second.
    """

    centres: Array  # (n, 2) px
    velocities: Array  # (n, 2) px/s
    sizes: Array  # (n, 2) px
    covariances: Array  # (n, 3): position, position with velocity, velocity

    @classmethod
    def start(cls, boxes: Array) -> "Filters":
        sizes = boxes[:, 2:].astype(float)
        covariances = np.zeros((len(boxes), 3))
        covariances[:, 0], covariances[:, 2] = _measurement_variance(sizes), (200 + 8 * _spans(sizes)) ** 2
        return cls(centres_of(boxes).astype(float), np.zeros_like(sizes), sizes, covariances)

    def boxes(self) -> Array:
        return boxes_of(self.centres, self.sizes)

    def predict(self, dt_s: float, shift: Array) -> None:
        """x = F x and P = F P F^T + Q, for white acceleration. `shift` is the scenery's motion in the image."""
        self.centres += self.velocities * dt_s + shift
        transition = np.array([[1, 0, 0], [2 * dt_s, 1, 0], [dt_s**2, dt_s, 1]])
        density = (25 + 2.5 * _spans(self.sizes)) ** 2
        self.covariances = self.covariances @ transition + density[:, None] * (dt_s**3 / 3, dt_s**2 / 2, dt_s)

    def innovation_variances(self) -> Array:
        return self.covariances[:, 0] + _measurement_variance(self.sizes)

    def update(self, rows: Array, boxes: Array) -> None:
        """K = P H^T / S, x += K (z - H x), P -= K H P."""
        covariances = self.covariances[rows]
        gains = covariances[:, :2] / self.innovation_variances()[rows, None]
        errors = centres_of(boxes) - self.centres[rows]
        self.centres[rows] += gains[:, :1] * errors
        self.velocities[rows] += gains[:, 1:] * errors
        self.covariances[rows] = covariances - gains[:, (0, 0, 1)] * covariances[:, (0, 1, 1)]
        self.sizes[rows] += SIZE_FOLLOW * (boxes[:, 2:] - self.sizes[rows])
