"""Links one camera's detections from frame to frame, weak ones too, to know where to look next."""

import math
from dataclasses import dataclass

import numpy as np

from lss_uav_perception.motion.association import associate, others, size_mismatch
from lss_uav_perception.motion.kalman import Filters, centres_of
from lss_uav_perception.records import Array, Table

LIFE_S = 0.4  # unseen, for a tracklet of full strength; a weak one goes sooner
STRONG = 0.7
TRAVEL_MEMORY_S = 20.0
TRAVEL_PX, TRAVEL_SPANS = 6.0, 1.0  # by which a target has clearly flown


@dataclass
class _State(Table):
    ids: Array
    strengths: Array  # recent confidence, from 0 for a newborn
    unseen_s: Array
    origins: Array  # (n, 2) the piece of scenery that it was first seen against
    travels_px: Array  # the furthest it has been from there
    spans_px: Array  # followed too slowly to swing with a wingbeat

    @classmethod
    def start(cls, ids: Array, boxes: Array, confidences: Array) -> "_State":
        unseen_s, travels_px = np.zeros((2, len(ids)))
        return cls(ids, 0.3 * confidences, unseen_s, centres_of(boxes).astype(float), travels_px, boxes[:, 2:].max(1))


class Tracklets:
    def __init__(self, first_id: int = 0) -> None:
        self._next_id = first_id
        self.clear()

    def clear(self) -> None:
        self.filters = Filters.start(np.zeros((0, 4)))
        self._state = _State.start(np.zeros(0, int), np.zeros((0, 4)), np.zeros(0))

    def strong_boxes(self) -> Array:
        return self.filters.boxes()[self._state.strengths > STRONG]

    def predict(self, dt_s: float, shift: Array) -> Array:
        """Move on to the next frame, and return the boxes expected in it, oldest first."""
        alive = self._state.unseen_s <= LIFE_S * self._state.strengths
        if not alive.all():
            self.filters, self._state = self.filters.take(alive), self._state.take(alive)
        self.filters.predict(dt_s, shift)
        state = self._state
        state.unseen_s += dt_s
        # Old travel fades, or a tracklet that strayed onto a lamp post would be trusted there for ever.
        fading = math.exp(-dt_s / TRAVEL_MEMORY_S)
        state.origins += shift + (1 - fading) * (self.filters.centres - state.origins)
        state.travels_px *= fading
        return self.filters.boxes()

    def link(self, boxes: Array, confidences: Array, max_jump_px: float) -> tuple[Array, Array]:
        """Each box's row among the tracklets, and any jump of the whole view that the targets gave away."""
        rows, columns = associate(self.filters, boxes, confidences, self._state.strengths)
        jump = self._jump(boxes, confidences, rows, columns, max_jump_px)
        if jump.any():
            self.filters.centres += jump
            self._state.origins += jump
            self.filters.covariances[:, 2] += (10 * np.abs(jump).max()) ** 2  # the mount may still be moving
            rows, columns = associate(self.filters, boxes, confidences, self._state.strengths)
        state, owners = self._state, np.empty(len(boxes), int)
        self.filters.update(rows, boxes[columns])
        state.strengths[rows] += 0.3 * (confidences[columns] - state.strengths[rows])
        away = np.abs(centres_of(boxes[columns]) - state.origins[rows]).max(1)
        state.unseen_s[rows], state.travels_px[rows] = 0, np.maximum(state.travels_px[rows], away)
        state.spans_px[rows] += 0.1 * (boxes[columns, 2:].max(1) - state.spans_px[rows])
        owners[columns] = rows
        if len(columns) < len(boxes):
            new = others(len(boxes), columns)
            owners[new] = len(state) + np.arange(len(new))
            self.filters = self.filters.join(Filters.start(boxes[new]))
            self._state = state.join(_State.start(self._next_id + np.arange(len(new)), boxes[new], confidences[new]))
            self._next_id += len(new)
        return owners, jump

    def describe(self, rows: Array) -> tuple[Array, Array, Array]:
        """Their ids, velocities and mobilities."""
        flown = self._state.travels_px[rows] / (TRAVEL_PX + TRAVEL_SPANS * self.filters.sizes[rows].max(1))
        return self._state.ids[rows], self.filters.velocities[rows], np.minimum(flown, 1)

    def spans_px(self, rows: Array) -> Array:
        return self._state.spans_px[rows]

    def _jump(self, boxes: Array, confidences: Array, rows: Array, columns: Array, max_jump_px: float) -> Array:
        """Against an empty sky a jerk of the mount shows only in the targets: most vanish and reappear together."""
        strong = self._state.strengths > STRONG
        total = strong.sum()
        strong[rows] = False
        if strong.sum() <= total / 2:
            return np.zeros(2)
        new = others(len(boxes), columns)
        lost, found = self.filters.take(strong), boxes[new[confidences[new] > STRONG]]
        moves = centres_of(found) - lost.centres[:, None]
        moves = moves[(size_mismatch(lost.sizes, found[:, 2:]) < 0.4) & (np.abs(moves).max(2) < max_jump_px)]
        if not len(moves):
            return np.zeros(2)
        _, members, votes = np.unique(np.round(moves / 12), axis=0, return_inverse=True, return_counts=True)
        agreeing = moves[np.abs(moves - moves[members.ravel() == votes.argmax()].mean(0)).max(1) < 6]
        return agreeing.mean(0) if len(agreeing) > total / 2 else np.zeros(2)
