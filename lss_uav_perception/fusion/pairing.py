"""Which tracklet of one camera is which of the other."""

from dataclasses import dataclass

import numpy as np

from lss_uav_perception.motion.association import cheapest_pairs, size_mismatch
from lss_uav_perception.motion.kalman import centres_of
from lss_uav_perception.records import SENSORS, Array, Sensor, other_than

REACH_PX, REACH_SPANS = 16.0, 0.6  # room for parallax, in the coarser camera's pixels and in the target's own size
STEADY_S = 0.2
STRAY_S = 1.5  # outlasts the time that it takes to notice a bumped camera
FORGET_S = 2.0


@dataclass
class _Pair:
    partner: int
    seen_s: float
    gap: complex  # from where the partner lands to where this camera sees it
    agreed_s: float = 0.0
    strayed_s: float = 0.0


class Pairing:
    """A pair holds while its tracklets stay together, even when other targets pass between them."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._pairs: dict[Sensor, dict[int, _Pair]] = {sensor: {} for sensor in SENSORS}

    def gaps(self, sensor: Sensor, partner_ids: Array) -> Array:
        """(n, 2) the parallax that each had when this camera last saw it too."""
        known = {pair.partner: pair.gap for pair in self._pairs[sensor].values() if pair.agreed_s >= STEADY_S}
        gaps = np.array([known.get(partner, 0j) for partner in partner_ids.tolist()], complex)
        return gaps.view(float).reshape(-1, 2)

    def recall(self, sensor: Sensor, ids: Array, other_ids: Array) -> tuple[Array, Array, Array]:
        """As `update`, from the other camera's pairs: for when its frames are too old to say where a target is now."""
        columns = {identity: column for column, identity in enumerate(other_ids.tolist())}
        theirs = self._pairs[other_than(sensor)].items()
        steady = {pair.partner: columns[key] for key, pair in theirs if key in columns and pair.agreed_s >= STEADY_S}
        partners = np.array([steady.get(identity, -1) for identity in ids.tolist()], int)
        return partners, partners >= 0, partners >= 0

    def update(
        self,
        sensor: Sensor,
        time_s: float,
        ids: Array,
        boxes: Array,
        other_ids: Array,
        other_boxes: Array,
        sureness: Array,
        scale: float,
        slack_px: Array,
    ) -> tuple[Array, Array, Array]:
        """For each row: its partner's row or -1, whether the pair is steady, and whether the two line up now.

        `other_boxes` are in this camera's pixels, of which `scale` make one of the other's. `sureness` is (n, m).
        """
        pairs = self._pairs[sensor] = {
            k: p for k, p in self._pairs[sensor].items() if 0 <= time_s - p.seen_s < FORGET_S
        }
        partners, (steady, aligned) = np.full(len(ids), -1), np.zeros((2, len(ids)), bool)
        if not len(ids) or not len(other_ids):
            return partners, steady, aligned
        gaps = (centres_of(boxes) @ (1, 1j))[:, None] - centres_of(other_boxes) @ (1, 1j)
        reaches = (
            REACH_PX * max(scale, 1)
            + REACH_SPANS * np.maximum(boxes[:, 2:].max(1)[:, None], other_boxes[:, 2:].max(1))
            + slack_px
        )
        distances = abs(gaps) / reaches
        costs = np.where(
            distances < 1,
            distances**2 + 0.2 * size_mismatch(boxes[:, 2:], other_boxes[:, 2:]).clip(0, 2) - sureness - 1.5,
            0,
        )
        columns = {identity: column for column, identity in enumerate(other_ids.tolist())}
        held = [pairs.get(identity) for identity in ids.tolist()]
        for row, pair in enumerate(held):
            if pair and pair.partner in columns and pair.agreed_s >= STEADY_S and pair.strayed_s < STRAY_S:
                costs[row, columns[pair.partner]] -= 0.4
        for row, column in zip(*(index.tolist() for index in cheapest_pairs(costs)), strict=True):
            if costs[row, column] >= 0:
                continue
            pair, gap, partner = held[row], complex(gaps[row, column]), int(other_ids[column])
            if pair is None or pair.partner != partner:
                pair = pairs[int(ids[row])] = _Pair(partner, time_s, gap)
            dt_s, pair.seen_s = time_s - pair.seen_s, time_s
            aligned[row] = distances[row, column] < 1
            pair.strayed_s = 0 if aligned[row] else pair.strayed_s + dt_s
            if abs(gap - pair.gap) < 0.3 * reaches[row, column]:
                pair.agreed_s += dt_s
            elif pair.agreed_s < STEADY_S:  # two targets that merely cross
                pair.agreed_s = 0
            pair.gap += 0.15 * (gap - pair.gap) * aligned[row]
            partners[row], steady[row] = column, pair.agreed_s >= STEADY_S
        return partners, steady, aligned
