"""From pixels to directions. The rig's axes are forward, left and up."""

import math
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from lss_uav_perception.records import Array, Lens
from lss_uav_perception.settings import CameraSettings

ASSUMED_FOV_DEG = 60.0
OPTICAL_TO_BODY = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])  # from right, down, forward
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-6)
_undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # OpenCV 5 merged the two


@lru_cache(maxsize=16)
def lens_of(camera: CameraSettings, size: tuple[int, int], stated: Lens | None = None) -> Lens:
    """What the settings say, else what the camera states, else an assumed lens."""
    lens = stated or Lens((), known=False)
    if camera.fov_deg or camera.camera_matrix or not lens.known:
        half = math.radians(camera.fov_deg or ASSUMED_FOV_DEG) / 2
        focal = size[0] / 2 / (half if camera.fisheye else math.tan(half))
        lens = replace(
            lens,
            matrix=camera.camera_matrix or (focal, focal, (size[0] - 1) / 2, (size[1] - 1) / 2),
            distortion=(*(camera.distortion or ()), *(0.0,) * 8)[:8],
            fisheye=camera.fisheye,
            known=bool(camera.fov_deg or camera.camera_matrix),
        )
    return replace(lens, rotation_deg=camera.rotation_deg, mounted=True) if camera.rotation_deg else lens


def intrinsics(lens: Lens) -> Array:
    """The camera matrix for our pixels, whose centres lie half a pixel further on than OpenCV's."""
    fx, fy, cx, cy = lens.matrix
    return np.array([[fx, 0, cx + 0.5], [0, fy, cy + 0.5], [0, 0, 1]])


@lru_cache(maxsize=16)
def rotation(pan_deg: float, tilt_deg: float, roll_deg: float) -> Array:
    """From the axes of something that is turned so, to those of what it is mounted on."""
    pan, tilt, roll = (cv2.Rodrigues(v)[0] for v in np.radians([[0, 0, -pan_deg], [0, -tilt_deg, 0], [roll_deg, 0, 0]]))
    return pan @ tilt @ roll


def rays(lens: Lens) -> Array:
    """The matrix that takes straightened pixels (x, y, 1) to directions in the rig's frame."""
    return rotation(*lens.rotation_deg) @ OPTICAL_TO_BODY @ np.linalg.inv(intrinsics(lens))


def straightened(lens: Lens, points: Array) -> Array:
    """Where a pinhole camera of the same matrix would see these points."""
    if not len(points) or not (lens.fisheye or any(lens.distortion)):
        return points
    matrix, points = intrinsics(lens), np.ascontiguousarray(points, float)[:, None]
    if lens.fisheye:
        return cv2.fisheye.undistortPoints(points, matrix, np.array(lens.distortion[:4]), P=matrix).reshape(-1, 2)
    return _undistort(points, matrix, np.array(lens.distortion), R=np.eye(3), P=matrix, criteria=_STOP).reshape(-1, 2)


def distorted(lens: Lens, points: Array) -> Array:
    """The inverse of `straightened`. NaN far outside the view, where the polynomial folds back into it."""
    if not len(points) or not (lens.fisheye or any(lens.distortion)):
        return points
    matrix, zero = intrinsics(lens), np.zeros(3)
    plane = ((points - matrix[:2, 2]) / lens.matrix[:2])[:, None]
    if lens.fisheye:
        bent = cv2.fisheye.distortPoints(plane, matrix, np.array(lens.distortion[:4]))
    else:
        bent = cv2.projectPoints(cv2.convertPointsToHomogeneous(plane), zero, zero, matrix, np.array(lens.distortion))[
            0
        ]
    bent = bent.reshape(-1, 2)
    return np.where(np.abs(straightened(lens, bent) - points).max(1, keepdims=True) < 1, bent, np.nan)


def bearings(lens: Lens, points: Array) -> Array:
    """Unit vectors in the rig's frame."""
    directions = np.column_stack([straightened(lens, points), np.ones(len(points))]) @ rays(lens).T
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def angles_deg(directions: Array) -> Array:
    """Rows of azimuth, to the right, and elevation."""
    forward, left, up = directions.T
    return np.degrees(np.column_stack([np.arctan2(-left, forward), np.arctan2(up, np.hypot(forward, left))]))
