"""Draws tracks on a frame."""

from collections import deque

import cv2
import numpy as np

from lss_uav_perception.records import COLOURS, Array, Track, Tracking
from lss_uav_perception.sensing.luma import LumaScaler

TRAIL_POINTS = 45
MARGIN_PX = 4  # keeps the outline off a target that is only a few pixels across
LINE_PX = 15
CROWD = 12  # with more tracks than this, captions shrink to the id


def _bgr(label: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(COLOURS[label][1:]))[::-1]


def write(image: Array, text: str, corner: tuple[int, int], colour: tuple[int, ...], size: float = 0.45) -> None:
    """Text on a darkened patch, moved if need be to stay inside the image."""
    (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, 1)
    x = max(min(corner[0], image.shape[1] - width - 2), 2)
    y = max(min(corner[1], image.shape[0] - below), height + 2)
    image[y - height - 2 : y + below, x - 2 : x + width + 2] //= 3
    cv2.putText(image, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, size, colour, 1, cv2.LINE_AA)


class Overlay:
    """For one camera. Trails stay fixed to the scenery when the mount moves."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._size, self._scaler = size, LumaScaler()
        self._trails: dict[int, deque[Array]] = {}

    def draw(self, image: Array, tracking: Tracking, tracks: list[Track]) -> Array:
        """A new BGR image of this overlay's size, in which the frame keeps its proportions."""
        view, fused = tracking.view, tracking.rapport.registration == "trusted"
        if image.dtype != np.uint8 or image.ndim == 2:
            image = cv2.cvtColor(self._scaler(image), cv2.COLOR_GRAY2BGR)
        scale = min(self._size[0] / image.shape[1], self._size[1] / image.shape[0])
        width, height = (max(1, round(side * scale)) for side in image.shape[1::-1])
        image = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if scale < 0.6 else cv2.INTER_LINEAR)
        canvas = cv2.copyMakeBorder(image, 0, self._size[1] - height, 0, self._size[0] - width, cv2.BORDER_CONSTANT)
        self._trails = {t.track_id: self._trails.get(t.track_id, deque(maxlen=TRAIL_POINTS)) for t in tracks}
        for track in tracks:
            box, colour, trail = np.array(track.box), _bgr(track.label), self._trails[track.track_id]
            trail.append(box[:2] + box[2:] / 2 - view.shift)
            points = (np.array(trail) + view.shift) * scale
            left, top, w, h = (round(v) for v in box * scale + np.array([-1, -1, 2, 2]) * MARGIN_PX)
            away = np.flatnonzero((np.abs(points - points[-1]) > (w / 2, h / 2)).any(1))
            if len(away):
                cv2.polylines(canvas, [points[: away[-1] + 1].astype(np.int32)], False, colour, 1, cv2.LINE_AA)
            _outline(canvas, (left, top, w, h), colour, whole=not track.coasting)
            lines = _caption(track, fused) if len(tracks) <= CROWD else [str(track.track_id)]
            first = top - 6 - LINE_PX * (len(lines) - 1) if top > 4 + LINE_PX * len(lines) else top + h + LINE_PX
            for index, line in enumerate(lines):
                write(canvas, line, (left, first + LINE_PX * index), colour, 0.36 if index else 0.45)
        notes = [
            f"{view.sensor} {view.time_s % 10_000:.2f} s",
            *["fused"] * fused,
            *[view.health] * (view.health != "ok"),
        ]
        write(canvas, ", ".join(notes), (6, self._size[1] - 8), (255,) * 3)
        return canvas


def _caption(track: Track, fused: bool) -> list[str]:
    evidence = f"Bel {track.belief:.2f} Pl {track.plausibility:.2f}"
    if fused:
        evidence += f" K {track.conflict:.2f} V {track.weight_visible:.1f} IR {track.weight_infrared:.1f}"
    return [f"{track.track_id} {track.label} {track.score:.2f}", evidence.replace("0.", ".")]


def _outline(image: Array, box: tuple[int, int, int, int], colour: tuple[int, ...], whole: bool) -> None:
    """Only the corners, for a target that this camera does not see itself."""
    left, top, w, h = box
    for x, dx in ((left, w), (left + w, -w)):
        for y, dy in ((top, h), (top + h, -h)):
            share = 1 if whole else 4
            cv2.polylines(
                image, [np.array([(x + dx // share, y), (x, y), (x, y + dy // share)], np.int32)], False, colour
            )
