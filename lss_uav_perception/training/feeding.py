"""Makes a training run's batches, on as many cores as it takes to keep a GPU busy."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from lss_uav_perception.records import Array

Batches = Callable[[Generator, int], tuple[Array, ...]]  # of this many examples
MAX_WORKERS = 15


@dataclass
class Feed(Dataset[tuple[Array, ...]]):
    """A batch depends only on the seed and its step, whoever makes it and when."""

    batches: Batches
    seed: int
    size: int

    def __getitem__(self, step: int) -> tuple[Array, ...]:
        return self.batches(np.random.default_rng([self.seed, step]), self.size)

    def over(self, steps: range, device: str) -> Iterable[Sequence[Tensor]]:
        workers = min(torch.get_num_threads() - 1, MAX_WORKERS) if device == "cuda" else 0
        context = "fork" if workers else None  # the workers share gigabytes of frames
        return DataLoader(
            self, None, sampler=steps, num_workers=workers, multiprocessing_context=context, pin_memory=bool(workers)
        )
