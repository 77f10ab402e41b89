"""Plays recordings through a pipeline in order of time, decoding ahead on other threads."""

from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass

from lss_uav_perception.io.sources import Picture, Source
from lss_uav_perception.pipeline import Pipeline, Step
from lss_uav_perception.prefetch import prefetched
from lss_uav_perception.records import NS_PER_S, Frame, InputError, Sensor, Track, View

Moment = Mapping[Sensor, Picture]


@dataclass(frozen=True)
class Result:
    picture: Picture
    step: Step
    recorded_ns: int  # by the recorder's clock, which both cameras share

    @property
    def recorded_s(self) -> float:
        return self.recorded_ns / NS_PER_S

    @property
    def view(self) -> View:
        return self.step.tracking.view

    @property
    def tracks(self) -> list[Track]:
        return self.step.tracks


def _decoded_ahead(source: Source) -> Generator[Picture, None, None]:
    with closing(prefetched(source.read())) as pictures:
        if (first := next(pictures, None)) is None:
            raise InputError(f"{source.name}: has no frame that can be read")
        yield first
        yield from pictures


def recorded_moments(sources: Mapping[Sensor, Source], lag_s: float) -> Generator[Moment, None, None]:
    """One frame, or both cameras' where they fall within half a frame of each other.

    If one source is damaged, the other is played to its end before the error is raised.
    """
    # Neither of two frames that run together may be due to the other.
    together_ns = NS_PER_S * min(0.9 * lag_s, *(0.5 / source.fps for source in sources.values()))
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
            earliest = min(picture.elapsed_ns for picture in heads.values())
            due = {s: heads[s] for s in sources if s in heads and heads[s].elapsed_ns - earliest <= together_ns}
            yield due
            for sensor in due:
                advance(sensor)
    if damage:
        raise damage[0]


def play(
    pipeline: Pipeline, sources: Mapping[Sensor, Source], moments: Iterable[Moment] | None = None
) -> Iterator[list[Result]]:
    """Results for each moment. Live cameras bring `moments` of their own."""
    for moment in moments or recorded_moments(sources, pipeline.settings.fusion.lag_s):
        for reading in (reading for picture in moment.values() for reading in picture.readings):
            pipeline.environment.report(*reading)
        frames = [Frame(sensor, p.stamp_ns, p.image, sources[sensor].still, p.lens) for sensor, p in moment.items()]
        times = [sources[sensor].start_ns + picture.elapsed_ns for sensor, picture in moment.items()]
        yield list(map(Result, moment.values(), pipeline.step(frames), times))
