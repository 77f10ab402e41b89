"""`lss-uav calibrate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from lss_uav_perception.cli.run import BagOption, FpsOption, SecondsOption, SourceOption, cameras
from lss_uav_perception.cli.terminal import ConfigOption, ModelsOption, Overwrite, console, progress_bar, settings_from
from lss_uav_perception.records import SENSORS, InputError


def calibrate(
    out: Annotated[Path, Option(help="Folder for registration.yaml and overlay.png.")],
    visible: SourceOption = None,
    infrared: SourceOption = None,
    bag: BagOption = None,
    config: ConfigOption = None,
    models: ModelsOption = None,
    fps: FpsOption = None,
    seconds: SecondsOption = None,
    overwrite: Overwrite = False,
) -> None:
    """Learn how the two cameras line up, from a recording of something that flies a bent path in both views."""
    from lss_uav_perception.io.calibration import FILES, Calibration
    from lss_uav_perception.io.playback import play
    from lss_uav_perception.io.results import check_free
    from lss_uav_perception.pipeline import Pipeline
    from lss_uav_perception.settings import RegistrationSettings

    check_free(out, FILES, overwrite)
    settings = settings_from(config, models).changed({"classifier.enabled": False, "fusion.enabled": True})
    unknown = RegistrationSettings(offset_s=settings.registration.offset_s)
    pipeline, calibration = Pipeline(settings.model_copy(update={"registration": unknown})), Calibration()
    with cameras(settings, visible, infrared, bag, fps, seconds) as (sources, moments), progress_bar() as progress:
        if len(sources) < len(SENSORS):
            raise InputError("calibrating needs both cameras: pass --visible and --infrared")
        for results in progress.track(
            play(pipeline, sources, moments), sources["visible"].count, description="Learning"
        ):
            calibration.add(results, pipeline.fusion.registrar)
    residual_px, offset_s = calibration.write(out)
    console.print(
        f"Residual {residual_px:.1f} visible px, time offset {offset_s:+.3f} s. Look at {out / FILES[1]}, "
        f"then copy {out / FILES[0]} into your rig file."
    )
