"""The one interface through which stages run a network."""

from typing import Protocol

from lss_uav_perception.records import Array

WARM_UP_BATCH = 15  # on the CPU, it runs as one batch of each size


class Network(Protocol):
    def __call__(self, *inputs: Array) -> list[Array]:
        """The outputs for a batch. They are valid until the next call."""
