"""Where and when one camera's pixels are the other's."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lss_uav_perception.records import Array, Sensor, View
from lss_uav_perception.sensing.lens import distorted, rays, straightened
from lss_uav_perception.settings import RegistrationSettings


def transform(matrix: Array, points: Array) -> Array:
    """NaN for what lies behind the camera."""
    mapped = points @ matrix[:, :2].T + matrix[:, 2]
    return mapped[..., :2] / np.where(mapped[..., 2:] > 1e-9, mapped[..., 2:], np.nan)


@dataclass(frozen=True)
class Registration:
    matrix: Array  # (3, 3) from thermal to visible pixels, both straightened
    offset_s: float  # a thermal stamp plus this is the visible stamp of the same moment
    sizes: tuple[int, ...]  # visible width and height, then thermal
    residual_px: float = 0.0  # median, in visible pixels

    @classmethod
    def given(cls, settings: RegistrationSettings, visible: View, infrared: View) -> "Registration | None":
        """From the rig file's matrix, or else from two known lenses and how they are mounted."""
        sizes = (*visible.size, *infrared.size)
        if settings.matrix:
            return cls(np.reshape(settings.matrix, (3, 3)), settings.offset_s, settings.sizes or sizes).resized(sizes)
        if visible.lens.known and infrared.lens.known and (visible.lens.mounted or infrared.lens.mounted):
            return cls(np.linalg.inv(rays(visible.lens)) @ rays(infrared.lens), settings.offset_s, sizes)
        return None

    def resized(self, sizes: tuple[int, ...]) -> "Registration":
        """For the same views at other resolutions."""
        scales = np.divide(sizes, self.sizes)
        matrix = np.diag([*scales[:2], 1]) @ self.matrix @ np.diag([*1 / scales[2:], 1])
        return replace(self, matrix=matrix, sizes=sizes)

    @cached_property
    def _inverse(self) -> Array:
        return np.linalg.inv(self.matrix)

    @cached_property
    def scale(self) -> float:
        """Visible pixels to a thermal one, in the middle of the thermal view."""
        return float(
            np.sqrt(abs(np.linalg.det(self.matrix) / (self.matrix[2] @ (*np.divide(self.sizes[2:], 2), 1)) ** 3))
        )

    def scale_into(self, sensor: Sensor) -> float:
        return self.scale if sensor == "visible" else 1 / self.scale

    def offset_into(self, sensor: Sensor) -> float:
        """What takes the other camera's stamps to this one's clock."""
        return self.offset_s if sensor == "visible" else -self.offset_s

    def project(self, points: Array, source: View, target: View) -> Array:
        matrix = self.matrix if target.sensor == "visible" else self._inverse
        return distorted(target.lens, transform(matrix, straightened(source.lens, points)))

    def settings(self) -> dict[str, object]:
        """As the `registration` section of a rig file."""
        matrix = [float(f"{value:.7g}") for value in (self.matrix / abs(self.matrix[2, 2])).ravel()]
        return {"matrix": matrix, "sizes": list(self.sizes), "offset_s": round(self.offset_s, 4)}
