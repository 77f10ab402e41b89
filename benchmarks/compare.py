"""Quality and speed beside the peer, in one run. The first run trains the peer, and takes 2.5 hours of two cores."""

import argparse
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import side_by_side
from peer import CACHE, PRECISIONS, TRAINING, home
from peer_quality import calibrated_peer, choose_threshold, outcome
from peer_training import train

from lss_uav_perception import Settings
from lss_uav_perception.datasets.catalogue import find_clips
from lss_uav_perception.evaluation.runner import score, track_clips
from lss_uav_perception.evaluation.workers import in_parallel
from lss_uav_perception.experiments.tables import cell
from lss_uav_perception.records import SENSORS, Sensor
from lss_uav_perception.training.export import export_set

MEASURES = ("found_f1", "drone_f1", "accuracy", "false_alarm_rate", "drone_vs_bird", "false_drone_events_per_hour")


def band_scores(options: argparse.Namespace, sensor: Sensor) -> Iterator[tuple[str, dict[str, Any], dict[str, Any]]]:
    """For each split of Halmstad, ours and the peer's."""
    clips = {
        split: [clip for clip in find_clips(options.data, [split]) if clip.group == f"halmstad {sensor}"]
        for split in ("train", "val", "test")
    }
    for split, stage, models in (("val", "unseen", options.val_models), ("test", "final", "")):
        record = home(sensor, stage) / TRAINING
        peer = calibrated_peer(sensor, clips["train"], options.precision, stage)
        threshold = choose_threshold(peer, clips["val"])  # chosen by the first peer, and kept
        print(f"The {sensor} peer for `{split}` has a threshold of {threshold}. Its training:", record.read_text())
        ours = list(track_clips(Settings(models=models), clips[split], os.cpu_count() or 1))
        yield split, score(ours), score([outcome(peer, clip, threshold) for clip in clips[split]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--val-models", help="our weights for `val`; by default, as they were before they learnt from it"
    )
    parser.add_argument("--longer", type=float, default=1, help="a factor on the peer's training time")
    parser.add_argument("--precision", choices=PRECISIONS, default="int8", help="the peer's fastest")
    parser.add_argument("--json", type=Path, help="a file for every measure")
    options = parser.parse_args()
    os.environ["LSS_UAV_DATA"] = str(options.data)
    if not options.val_models:
        options.val_models = str(CACHE / "ours-unseen")
        list(export_set(Path(__file__).with_name("unseen"), Path(options.val_models), overwrite=True))
    list(in_parallel(train, [(options.data, sensor, options.longer) for sensor in SENSORS], os.cpu_count() or 1))
    results = {f"{s} {split}": scores for s in SENSORS for split, *scores in band_scores(options, s)}
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    print(
        "| Ours / peer |", " | ".join(MEASURES), "| our errors over the peer's |\n" + "|---" * (len(MEASURES) + 2) + "|"
    )
    for name, (ours, peer) in results.items():
        cells = " | ".join(f"{cell(ours[measure])} / {cell(peer[measure])}" for measure in MEASURES)
        print(f"| {name} | {cells} | {(1 - ours['drone_f1']) / (1 - peer['drone_f1']):.2f} |")
    print("\nmodels/README.md says how ours were trained.\n", flush=True)
    side_by_side.main(side_by_side.SCENES)


if __name__ == "__main__":
    main()
