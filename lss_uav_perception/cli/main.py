"""The `lss-uav` command. Each command imports what it needs when it runs, so that the others start quickly."""

import logging
import os
import sys
import warnings

from typer import Typer

from lss_uav_perception.cli import adapt, benchmark, calibrate, doctor, evaluate, experiment, run, simulate, train
from lss_uav_perception.cli.terminal import errors
from lss_uav_perception.records import InputError

EXTRAS = dict.fromkeys(("torch", "timm", "onnx", "onnxscript", "safetensors", "sklearn"), "train")
EXTRAS |= dict.fromkeys(("trackeval", "pycocotools", "matio", "matplotlib"), "evaluate")

app = Typer(
    help="Find and track small drones in visible and thermal video.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for command in (
    run.demo,
    run.run,
    run.report,
    calibrate.calibrate,
    simulate.simulate,
    evaluate.evaluate,
    benchmark.benchmark,
    adapt.adapt,
    train.train,
    train.export,
    experiment.experiment,
    doctor.doctor,
):
    app.command()(command)


def main() -> None:
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")  # a bad image gets one line, from us
    warnings.filterwarnings("ignore", module="PIL")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("lss_uav_perception.runtime").setLevel(logging.INFO)
    try:
        app()
    except InputError as error:
        problem = str(error)
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except ImportError as error:
        if extra := EXTRAS.get((error.name or "").partition(".")[0]):
            problem = f"this command needs {error.name}; in the project's folder, run: pip install '.[{extra}]'"
        elif error.name == "cv2":  # TrackEval brings OpenCV's desktop build, which a server cannot load
            problem = f"{error}; run: pip install --force-reinstall --no-deps opencv-python-headless"
        else:
            raise
    errors.print(f"error: {problem}")
    sys.exit(1)
