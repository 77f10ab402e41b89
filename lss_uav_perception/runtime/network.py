"""The one interface through which stages run a network."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from lss_uav_perception.records import Array

WARM_UP_BATCH = 12  # on the CPU, it runs as one batch of each size


class Network(Protocol):
    def __call__(self, *inputs: Array) -> list[Array]:
        """The outputs for a batch. They are valid until the next call."""


def in_batches(run: Network, inputs: Sequence[Array], size_for: Callable[[int], int]) -> list[Array]:
    """`size_for` says how many of those that are left to run next."""
    if size_for(len(inputs[0])) == len(inputs[0]):
        return run(*inputs)
    parts = []
    while left := len(inputs[0]):
        size = size_for(left)
        parts.append([output.copy() for output in run(*(batch[:size] for batch in inputs))])
        inputs = [batch[size:] for batch in inputs]
    return [np.concatenate(outputs) for outputs in zip(*parts, strict=True)]
