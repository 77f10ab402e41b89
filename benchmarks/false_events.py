"""False `drone` events in simulated hours that hold no drone, in every condition and with all the clutter."""

import argparse
import os

from lss_uav_perception import Settings
from lss_uav_perception.evaluation.measures import Tally, pooled, tally
from lss_uav_perception.evaluation.runner import pipeline_for
from lss_uav_perception.evaluation.scenes import track_frames
from lss_uav_perception.evaluation.workers import in_parallel
from lss_uav_perception.records import SENSORS, Sensor
from lss_uav_perception.simulation.actors import Cast
from lss_uav_perception.simulation.scene import Scene, Script
from lss_uav_perception.simulation.scenery import WEATHER

SECONDS, SIZE, FPS = 30, (320, 256), 9
SKIES = {"empty": (Cast(0, 0, 0, 0), 0.9), "a bird and an aircraft in each scene": (Cast(0, 0, 0, 1, (4, 30), 1), 0.1)}


def watch(cast: Cast, index: int) -> Tally:
    sensor: Sensor = SENSORS[index % 2]
    condition = list(WEATHER)[index // 2 % len(WEATHER)]
    scene = Scene(Script(820_000 + index, SECONDS, condition, cast, index % 5 == 0, SIZE, SIZE, FPS, FPS))
    return tally(track_frames(pipeline_for(Settings()), scene.film(sensor))[sensor])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=1)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    print("| Sky (simulated) | Hours | Events per hour | At most |\n|---|---|---|---|")
    for name, (cast, share) in SKIES.items():
        scenes = [(cast, index) for index in range(round(share * options.hours * 3600 / SECONDS))]
        scores = pooled(list(in_parallel(watch, scenes, options.jobs)))
        keys = "drone_free_hours", "false_drone_events_per_hour", "false_drone_events_per_hour_bound"
        print(f"| {name} |", " | ".join(f"{scores[key]:.1f}" for key in keys), "|", flush=True)


if __name__ == "__main__":
    main()
