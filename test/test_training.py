import csv

import cv2
import numpy as np
import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from rich.progress import Progress
from safetensors.numpy import load_file

from lss_uav_perception import Settings
from lss_uav_perception.datasets.catalogue import find_clips
from lss_uav_perception.detection.maps import decode
from lss_uav_perception.evaluation.hits import can_hit
from lss_uav_perception.networks import zoo
from lss_uav_perception.records import SENSORS, InputError
from lss_uav_perception.runtime.weights import WeightSet, shipped_folder
from lss_uav_perception.simulation.actors import Cast
from lss_uav_perception.simulation.scene import Scene, Script
from lss_uav_perception.training import trainer
from lss_uav_perception.training.cache import Reel
from lss_uav_perception.training.corpus import gather
from lss_uav_perception.training.decoys import find_decoys
from lss_uav_perception.training.loss import POSITIVE, wanted_map
from lss_uav_perception.training.optimiser import Optimiser
from lss_uav_perception.training.tighten import tighten
from lss_uav_perception.training.trainer import Recipe, Trainer

QUIET = Progress(disable=True)


@pytest.fixture(scope="module")
def corpus(recording, tmp_path_factory):
    return gather(find_clips(recording), 1, tmp_path_factory.mktemp("cache"), 0, QUIET)


def test_a_loose_label_shrinks_to_its_target():
    sky = np.tile(np.linspace(60, 120, 80)[:, None], 80).astype(np.uint8)
    assert tighten(sky, np.array([25.0, 30, 25, 25])) is None
    sky[40:43, 30:36] = 200
    assert tighten(sky, np.array([25.0, 30, 25, 25])).box == pytest.approx((30, 40, 6, 3))


def test_decoys_follow_the_scenery_and_leave_out_what_flies():
    def blob(x, y, grey):
        return grey * np.exp(-((np.arange(200) - x) ** 2 + (np.arange(120)[:, None] - y) ** 2) / 32)

    steps = np.arange(8)
    lamp, labelled, unlabelled = (40 + 2 * steps, 30, 60), (100 + 2 * steps, 90, 180), (110 + 10 * steps, 30, 180)
    frames = [50 + sum(blob(xs[step], y, grey) for xs, y, grey in (lamp, labelled, unlabelled)) for step in steps]
    targets = np.array([(step, labelled[0][step] - 6, 84, 12, 12, 0, 0) for step in steps], float)
    reel = Reel("", "infrared", False, np.uint8(frames), np.outer(steps, (2.0, 0)), np.zeros(8), targets)
    (stack,) = find_decoys([reel]).stacks
    assert stack[16, 16] == pytest.approx([110] * 8, abs=5)


def test_an_interrupted_run_resumes_to_the_same_weights(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "ROUND_STEPS", 4)
    recipe, whole, parts = Recipe("infrared", steps=12, batch=4), tmp_path / "whole", tmp_path / "parts"
    whole.mkdir()
    parts.mkdir()
    Trainer(recipe, corpus, whole, "cpu").run(QUIET, "data")

    class Interrupted(Trainer):
        def learn(self, stacks, wanted, step):
            if step == 10:
                raise KeyboardInterrupt
            return super().learn(stacks, wanted, step)

    with pytest.raises(KeyboardInterrupt):
        Interrupted(recipe, corpus, parts, "cpu").run(QUIET, "data")
    with pytest.raises(InputError, match="other data"):
        Trainer(recipe, corpus, parts, "cpu").run(QUIET, "other")
    Trainer(recipe, corpus, parts, "cpu").run(QUIET, "data")
    np.testing.assert_equal(*(load_file(folder / "infrared.safetensors") for folder in (whole, parts)))


def test_train_export_and_run(lss_uav, recording, tmp_path):
    options = ["--start", shipped_folder(), "--steps", 6, "--batch", 16, "--scenes", 1, "--rate", 1e-4]
    lss_uav("train", "--data", recording, "--out", tmp_path, *options)
    assert cv2.imread(str(tmp_path / "scout.png")) is not None
    assert lss_uav("export", tmp_path).stdout.count("differs from torch") == 5
    assert (tmp_path / "scout.int8.onnx").exists()
    assert WeightSet.open(Settings(models=str(tmp_path))).version != WeightSet.open(Settings()).version
    assert "--overwrite" in lss_uav("export", tmp_path, fails=True).stderr
    done = lss_uav("run", "--models", tmp_path, "--infrared", recording / "infrared.mp4", "--out", tmp_path / "out")
    assert "2 drone" in done.stdout


def test_half_strength_gives_the_mean_of_the_old_and_the_trained_csaff(lss_uav, recording, tmp_path):
    options = ["--data", recording, "--network", "csaff", "--steps", 3, "--batch", 8, "--scenes", 1, "--out", tmp_path]
    assert "needs --start" in lss_uav("train", *options, "--strength", 0.5, fails=True).stderr
    heads = [load_file(shipped_folder() / "csaff.safetensors")["fused_head.weight"]]
    for strength in (0.5, 1):
        lss_uav("train", *options, "--start", shipped_folder(), "--strength", strength)
        heads.append(load_file(tmp_path / "csaff.safetensors")["fused_head.weight"])
    old, half, trained = heads
    assert np.abs(trained - old).max() > 1e-3
    assert half == pytest.approx((old + trained) / 2, abs=1e-5)


@pytest.mark.parametrize("sensor", SENSORS)
def test_paper_preset_starts_from_imagenet_overfits_exports_and_runs(lss_uav, corpus, tmp_path, sensor):
    steps, side = 44, 128
    learner = Trainer(Recipe(sensor, "paper", steps, rate=1e-3), corpus, tmp_path, "cpu")
    name, theirs, ours = {
        "visible": ("resnet50.a1_in1k", "layer3.5.conv3.weight", "stages.2.5.conv3.weight"),
        "infrared": ("convnext_tiny.fb_in1k", "stages.2.blocks.8.mlp.fc2.weight", "stages.2.blocks.8.mlp.fc2.weight"),
    }[sensor]
    assert torch.equal(
        learner.network.get_parameter(ours), timm.create_model(name, pretrained=True).get_parameter(theirs)
    )
    for layer in learner.network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 0.25  # at the usual 0.1, ImageNet's statistics would outlast so few steps

    images, boxes = [], []
    for seed in (11, 12, 13):
        frame, truth = next(
            Scene(Script(seed, 0.1, cast=Cast(1, 0, 0, 0, (26, 30)), visible_size=(800, 640))).film(sensor)
        )
        left, top = np.maximum(truth.boxes[0, :2].astype(int) - 50, 0)
        images.append(np.atleast_3d(frame.image)[top : top + side, left : left + side, 0])
        boxes.append(truth.boxes[0] - (left, top, 0, 0))
        cv2.imwrite(str(tmp_path / f"{seed}.png"), images[-1])
    rng = np.random.default_rng(0)
    for step in range(steps):
        size, stacks, wanted = side if step % 4 == 0 else 64, [], []
        for image, box in zip(images, boxes, strict=True):
            left, top = np.clip(box[:2].astype(int) - rng.integers(10, 28, 2), 0, side - size)
            stacks.append(cv2.merge([image[top : top + size, left : left + size]] * 3))
            wanted.append(wanted_map(np.array([[*box - (left, top, 0, 0), 0, 0]]), size, 4, 44))
        learner.learn(torch.from_numpy(np.stack(stacks)), torch.from_numpy(np.stack(wanted)), step)
    zoo.save(learner.network, "paper", tmp_path / f"{sensor}.safetensors")
    assert f"{sensor} (paper)" in lss_uav("export", tmp_path).stdout

    for whole_frame in (False, True):
        (tmp_path / "rig.yaml").write_text(f"models: .\n{sensor}: {{whole_frame: {whole_frame}}}\n")
        for seed, box in zip((11, 12 + whole_frame), (boxes[0], boxes[1 + whole_frame]), strict=True):
            out = tmp_path / f"{seed}-{whole_frame}"
            lss_uav(
                "run",
                f"--{sensor}",
                tmp_path / f"{seed}.png",
                "--config",
                tmp_path / "rig.yaml",
                "--no-video",
                "--out",
                out,
            )
            (row,) = csv.DictReader((out / "tracks.csv").read_text().splitlines())
            assert row["label"] == "drone"
            assert can_hit(box[None], np.array([[float(row[key]) for key in "xywh"]])).all()


def test_a_cpu_orthogonalises_in_float32_at_the_rate_given():
    layer = torch.nn.Conv2d(16, 16, 1).to(memory_format=torch.channels_last)
    torch.nn.init.zeros_(layer.weight)
    Optimiser(layer).step(layer.weight[..., 0, 0].trace(), 0.01)
    singular = 1 / 4  # of the gradient over its norm, then after each Newton-Schulz step
    for _ in range(5):
        singular = 3.4445 * singular - 4.775 * singular**3 + 2.0315 * singular**5
    assert layer.weight.detach()[..., 0, 0].numpy() == pytest.approx(-0.01 * 0.8 * singular * np.eye(16), rel=1e-4)


@given(st.floats(8, 56), st.floats(8, 56), st.floats(2, 40), st.floats(2, 40), st.sampled_from([4, 8]))
def test_decoding_undoes_the_encoding_used_in_training(x, y, w, h, stride):
    box = [x - w / 2, y - h / 2, w, h]
    wanted = wanted_map(np.array([[*box, 0, 0]]), 64, stride, 44)
    assert wanted[..., POSITIVE].sum() == pytest.approx(1)
    wanted[..., 0] = np.where(wanted[..., POSITIVE] > 0, 5, -5)
    _, boxes, _ = decode(wanted[None], stride, 0.5)
    assert len(boxes)
    assert boxes == pytest.approx(np.tile(box, (len(boxes), 1)), abs=1e-3)
