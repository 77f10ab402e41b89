"""One simulated camera: its view of the world, and what its optics and electronics do to it."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from lss_uav_perception.records import Array, Sensor
from lss_uav_perception.simulation import clutter, sprites
from lss_uav_perception.simulation.actors import Actor
from lss_uav_perception.simulation.scenery import Scenery


@dataclass(frozen=True)
class Mounting:
    size: tuple[int, int]
    fps: float
    delay_s: float  # a frame shows the world this long before its stamp
    from_world: Array  # (2, 3), with the mount at rest
    parallax: float  # a target's sideways offset, in its own spans: the baseline over the target's size


def draw_streaks(rng: Generator, image: Array, sensor: Sensor, raindrops: int) -> None:
    """Rain, and insects so near that they cross the view, out of focus, in a frame or two."""
    drops = raindrops // (1 if sensor == "visible" else 6)
    for index in range(drops + rng.poisson(0.15)):
        rain = index < drops
        streak: Array = np.zeros((48, 48), np.float32)
        dx, dy = (3, rng.integers(8, 18)) if rain else rng.integers(-16, 17, 2)
        cv2.line(streak, (24 - int(dx), 24 - int(dy)), (24 + int(dx), 24 + int(dy)), 1.0, 1 if rain else 4)
        streak = cv2.blur(streak, (2, 2) if rain else (7, 7)) * (22 if rain or sensor == "infrared" else -35)
        sprites.paste(image, rng.random(2) * image.shape[1::-1], cv2.merge([streak] * (2 * image.ndim - 3)))


class Camera:
    def __init__(self, rng: Generator, sensor: Sensor, mounting: Mounting, scenery: Scenery) -> None:
        self.sensor, self.mounting, self._scenery = sensor, mounting, scenery
        self._scale = float(np.hypot(*mounting.from_world[0, :2]))
        self._sky, (self._trees, self._built) = scenery.sky(sensor), scenery.land(sensor)
        width, height = mounting.size
        thermal, dark = sensor == "infrared", scenery.weather.daylight < 0.1
        self._blur_px = rng.uniform(0.5, 0.9) if thermal else rng.uniform(0.4, 0.7)
        self._halo = rng.uniform(0, 0.5) * thermal
        spread = rng.uniform(1, 3) if thermal else 4.0 if dark else rng.uniform(0.6, 1.8)
        self._noise = spread * rng.standard_normal((height + 64, width + 64), np.float32)
        self._stripes = rng.uniform(0, 1.2) * thermal * rng.standard_normal(width, np.float32)
        self._quality = int(rng.integers(70, 96))
        self._text = np.zeros((height, width), np.uint8)
        if rng.random() < 0.6:
            clutter.caption(rng, self._text, (width * rng.uniform(0.2, 0.8), 28), width * 0.35)

    def shoot(
        self, rng: Generator, time_s: float, pan: Array, actors: list[Actor]
    ) -> tuple[Array, list[tuple[int, Array]]]:
        """The image, and the index and box of each actor in view."""
        transform = self.mounting.from_world.copy()
        transform[:, 2] -= transform[:, :2] @ pan
        image = self._background(transform, time_s)
        boxes = [(index, self._draw(image, actor, transform, time_s)) for index, actor in enumerate(actors)]
        draw_streaks(rng, image, self.sensor, self._scenery.weather.raindrops)
        inside = [
            (i, b) for i, b in boxes if ((b[:2] + b[2:] / 2 > 0) & (b[:2] + b[2:] / 2 < self.mounting.size)).all()
        ]
        return self._record(rng, image), inside

    def _background(self, transform: Array, time_s: float) -> Array:
        width, height = self.mounting.size

        def warp(image: Array, top: int, shear: float = 0, drift: float = 0, first_row: int = 0) -> Array:
            matrix = transform @ [[1, shear, drift], [0, 1, top], [0, 0, 1]] - [[0, 0, 0], [0, 0, first_row]]
            return cv2.warpAffine(image, matrix, (width, height - first_row), borderMode=cv2.BORDER_REFLECT)

        image = warp(self._sky, 0, drift=self._scenery.wind_px_s * time_s)
        sway = 0.012 * np.sin(2.3 * time_s) + 0.006 * np.sin(5.1 * time_s)
        for layer, shear in ((self._trees, sway), (self._built, 0.0)):
            first = max(0, round(transform[1] @ (self._sky.shape[1] / 2, layer.top, 1)))
            if first < height:
                place = layer.top, shear, -shear * (self._scenery.horizon - layer.top), first
                cover = warp(layer.cover, *place).astype(np.float32) / 255
                image[first:] = cv2.blendLinear(warp(layer.image, *place), image[first:], cover, 1 - cover)
        return cv2.GaussianBlur(image, (3, 3), self._blur_px).astype(np.float32)

    def _draw(self, image: Array, actor: Actor, transform: Array, time_s: float) -> Array:
        weather, span = self._scenery.weather, actor.span_px * self._scale
        centre = transform @ (*actor.position(time_s), 1) + (self.mounting.parallax * span, 0)
        side = max(2, round(span * sprites.CANVAS_SPANS))
        sprite = actor.sprite(time_s, max(96, 2 * side))
        cover, shade, heat = cv2.split(sprites.shrink(sprite, side, self._blur_px))
        if self.sensor == "infrared":
            # Hot parts shine through the blur of a distant target more than their area suggests.
            sprites.paste(image, centre, heat * float(actor.heat * weather.infrared_clarity * (1 + 4 / span)))
        else:
            grey = (actor.paint[0] * cover + (actor.paint[1] - actor.paint[0]) * shade) * weather.daylight
            light = cv2.merge([(grey * weather.visible_clarity).astype(np.float32)] * 3)
            sprites.paste(image, centre, light, cover * weather.visible_clarity)
            if actor.lit and weather.daylight < 0.1:
                glow = cv2.getGaussianKernel(9, 0.8 + span / 40, cv2.CV_32F)
                sprites.paste(
                    image, centre, (glow @ glow.T / glow.max() ** 2)[..., None] * np.array((90, 110, 220), np.float32)
                )
        return sprites.extent(sprite) * side + (*centre, 0, 0)

    def _record(self, rng: Generator, image: Array) -> Array:
        height, width = image.shape[:2]
        if self._halo:  # the local contrast boost of thermal cores
            image += self._halo * (image - cv2.blur(cv2.blur(image, (31, 31)), (31, 31)))
        seed, x = rng.integers(64, size=2)
        # Drawing new noise is slow, and the same noise merely shifted would look like a moving mount.
        rows = np.random.default_rng([seed, x]).permutation(len(self._noise))[:height]
        noise = self._noise[rows, x : x + width] + self._stripes
        image += cv2.merge([noise] * 3) if image.ndim == 3 else noise
        pixels = cv2.convertScaleAbs(cv2.max(image, 0))
        pixels[self._text > 127] = 245
        compressed = cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, self._quality))[1]
        return np.asarray(cv2.imdecode(compressed, cv2.IMREAD_UNCHANGED))
