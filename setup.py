"""The metadata lives here because the setuptools of ROS 2 Humble ignores pyproject.toml's [project] table."""

from glob import glob
from pathlib import Path

from setuptools import find_packages, setup

NAME = "lss_uav_perception"
EXECUTABLES = (
    *("visible_detector", "infrared_detector", "environment", "fusion", "tracker", "classifier"),
    *("visualizer", "recorder", "perception", "player", "simulated_rig"),
)
EVALUATE = ["trackeval>=1.3", "pycocotools>=2.0.7", "mat-io>=0.7", "matplotlib>=3.5"]
TRAIN = [
    "torch>=2.9",
    "timm>=1.0.15",
    "onnx>=1.17",
    "onnxscript>=0.5",
    "safetensors>=0.4",
    "scikit-learn>=1.3",
    *EVALUATE,
]

setup(
    name=NAME,
    version="0.1.0",
    description="Finds and tracks small drones in visible and thermal video, with or without ROS 2",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=[*find_packages(include=[NAME, f"{NAME}.*"]), f"{NAME}.models", f"{NAME}.config"],
    package_dir={NAME: NAME, f"{NAME}.models": "models", f"{NAME}.config": "config"},
    package_data={
        NAME: ["py.typed"],
        f"{NAME}.io": ["report.html"],
        f"{NAME}.models": ["*.*"],
        f"{NAME}.config": ["*.*"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*.launch.py")),
        (f"share/{NAME}/config", glob("config/*")),
    ],
    install_requires=Path(__file__).with_name("requirements.txt").read_text().split(),
    extras_require={"evaluate": EVALUATE, "train": TRAIN, "gpu": ["tensorrt>=10.3", "pycuda>=2024.1"]},
    entry_points={
        "console_scripts": [
            f"lss-uav = {NAME}.cli.main:main",
            *(f"{name} = {NAME}.ros.process:{name}" for name in EXECUTABLES),
        ]
    },
    zip_safe=False,
)
