"""Batches that mend CSAFF's mistakes at one site, and hold it to its old answers everywhere else."""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np
from numpy.random import Generator

from lss_uav_perception.networks.csaff import Csaff
from lss_uav_perception.records import CLUTTER, DRONE, Array, InputError
from lss_uav_perception.training.csaff import predict
from lss_uav_perception.training.glimpses import Film
from lss_uav_perception.training.samples import Sampler, smoothed

MOMENTS = 4000
SITE_SHARE = 0.25
WHEN_RIGHT = 0.1  # how often a moment that it gets right is drawn, against one that it gets wrong


class Lessons:
    """The site's moments are shown as they were seen. Shrunk or blurred, its birds would stand for small drones."""

    def __init__(self, network: Csaff, films: Sequence[Film]) -> None:
        self._teacher, rng = deepcopy(network).eval(), np.random.default_rng(0)
        site = Sampler([film for film in films if not film.simulated])
        if not len(site):
            raise InputError("nothing is tracked in that video, so there is nothing to mend")
        self._simulated = Sampler([film for film in films if film.simulated])
        moments = [site.moment(rng) for _ in range(MOMENTS)]
        self._chips, self._sequences = map(np.stack, zip(*(moment.inputs() for moment in moments), strict=True))
        self._wanted, labels = predict(self._teacher, self._chips, self._sequences)[0], [m.label for m in moments]
        said = self._wanted.argmax(1)  # a bird that is taken for an aircraft, or the reverse, raises no alarm
        wrong = (said != labels) & ((said == DRONE) | np.equal(labels, DRONE) | np.equal(labels, CLUTTER))
        self._wanted[wrong] = smoothed(np.eye(CLUTTER + 1)[labels][wrong])
        self._odds = (WHEN_RIGHT + wrong) / (WHEN_RIGHT + wrong).sum()

    def batch(self, rng: Generator, count: int) -> tuple[Array, Array, Array]:
        rows = rng.choice(MOMENTS, round(SITE_SHARE * count), p=self._odds)
        chips, sequences, mirrored = self._chips[rows], self._sequences[rows], rng.random(len(rows)) < 0.5
        chips[mirrored] = chips[mirrored][..., ::-1]
        sequences[mirrored, :, 0:6:2] *= -1
        others = self._simulated.batch(rng, count - len(rows))[:2]
        return (
            np.concatenate([chips, others[0]]),
            np.concatenate([sequences, others[1]]),
            np.concatenate([self._wanted[rows], predict(self._teacher, *others)[0]]),
        )
