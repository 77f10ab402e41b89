"""Plays sources through a pipeline in order of time, decoding ahead on other threads."""

from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass

from lss_uav_perception.io.sources import Picture, Source
from lss_uav_perception.pipeline import Pipeline, Step
from lss_uav_perception.records import NS_PER_S, Frame, InputError, Sensor, Track, View

DECODED_AHEAD = 4


@dataclass(frozen=True)
class Result:
    picture: Picture
    step: Step

    @property
    def view(self) -> View:
        return self.step.tracking.view

    @property
    def tracks(self) -> list[Track]:
        return self.step.tracks


def _decoded_ahead(source: Source) -> Generator[Picture, None, None]:
    pictures = source.read()
    with ThreadPoolExecutor(1, "decoder") as decoder:
        pending = [decoder.submit(next, pictures, None) for _ in range(DECODED_AHEAD)]
        while (picture := pending.pop(0).result()) is not None:
            pending.append(decoder.submit(next, pictures, None))
            yield picture


def play(pipeline: Pipeline, sources: Mapping[Sensor, Source]) -> Iterator[list[Result]]:
    """Results for each moment: one frame, or both cameras' where they fall within half a frame of each other.

    If one source is damaged, the other is played to its end before the error is raised.
    """
    # Neither of two frames that run together may be due to the other.
    together_ns = NS_PER_S * min(0.9 * pipeline.settings.fusion.lag_s, *(0.5 / s.fps for s in sources.values()))
    damage: list[InputError] = []
    heads: dict[Sensor, Picture] = {}
    with ExitStack() as stack:
        streams = {sensor: stack.enter_context(closing(_decoded_ahead(source))) for sensor, source in sources.items()}

        def advance(sensor: Sensor) -> None:
            heads.pop(sensor, None)
            try:
                heads[sensor] = next(streams[sensor])
            except StopIteration:
                pass
            except InputError as error:
                damage.append(error)

        for sensor in sources:
            advance(sensor)
        if damage:
            raise damage[0]
        while heads:
            earliest = min(picture.stamp_ns for picture in heads.values())
            due = {s: heads[s] for s in sources if s in heads and heads[s].stamp_ns - earliest <= together_ns}
            frames = [Frame(sensor, p.stamp_ns, p.image, sources[sensor].still) for sensor, p in due.items()]
            yield list(map(Result, due.values(), pipeline.step(frames)))
            for sensor in due:
                advance(sensor)
    if damage:
        raise damage[0]
