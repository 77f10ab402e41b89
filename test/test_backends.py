"""The contract that every back end keeps, and the parts of the GPU's that need no GPU."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from time import sleep

import numpy as np
import pytest

from lss_uav_perception import InputError, Pipeline, Settings
from lss_uav_perception.runtime import backends, cpu, engine_cache, gpu
from lss_uav_perception.runtime.cpu import CpuNetwork
from lss_uav_perception.runtime.weights import WeightSet, shipped_folder
from lss_uav_perception.simulation.scene import Scene

HALF = "the FP16 graphs, in ONNX Runtime"


def in_onnx_runtime(graph, profile, check):
    session = pytest.importorskip("onnxruntime").InferenceSession(str(graph), providers=["CPUExecutionProvider"])

    def run(*inputs):
        for batch, least, most in zip(inputs, profile.least, profile.most, strict=True):
            assert (np.less_equal(least, batch.shape) & np.less_equal(batch.shape, most)).all()
        return session.run(None, {f"input{index}": batch for index, batch in enumerate(inputs)})

    check(run)
    return run


@pytest.fixture(params=[*backends.PROBLEMS, HALF])
def settings(request, monkeypatch):
    if request.param == HALF:
        monkeypatch.setattr(WeightSet, "network", lambda w, name, _: gpu.GpuNetwork(w.folder, name, in_onnx_runtime))
        return Settings(backend="cpu")
    if problem := backends.PROBLEMS[request.param]():
        (pytest.fail if os.environ.get("LSS_UAV_BACKEND") == request.param else pytest.skip)(problem)
    return Settings(backend=request.param)


@pytest.fixture(scope="module")
def frames(two_drones):
    scene = Scene(two_drones)
    return scene.rig(), [frame for frame, _ in scene.moments()][:60]


@pytest.fixture(scope="module")
def reference(frames):
    """In float32, so that it is the same on every CPU."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cpu, "has_bfloat16", lambda: False)
        pipeline = Pipeline(Settings(backend="cpu").changed(frames[0]))
        return [pipeline.step([frame])[0].tracks for frame in frames[1]]


def test_tracks_are_the_cpus_within_half_a_pixel(request, settings, frames, reference):
    in_bfloat16 = request.node.callspec.params["settings"] == "cpu" and cpu.has_bfloat16()
    pixels = 1.5 if in_bfloat16 else 0.5  # bfloat16 has three bits fewer than FP16
    pipeline = Pipeline(settings.changed(frames[0]))
    tracks = [pipeline.step([frame])[0].tracks for frame in frames[1]]
    assert len(reference[-1]) == 2
    for got, wanted in zip(tracks[20:], reference[20:], strict=True):
        got, wanted = (sorted(some, key=lambda track: track.box) for some in (got, wanted))
        scores = [np.array([track.class_scores for track in some]) for some in (got, wanted)]
        assert scores[0] == pytest.approx(scores[1], abs=0.25)
        assert np.array([t.box for t in got]) == pytest.approx(np.array([t.box for t in wanted]), abs=pixels)


@pytest.mark.parametrize(
    ("name", "shapes"),
    [("infrared", [(1, 64, 64), (131, 64, 64), (1, 96, 160)]), ("scout", [(1, 16, 32), (1, 208, 800)])],
)
def test_any_batch_and_size_from_any_thread(settings, name, shapes):
    network, exact = WeightSet.open(settings).network(name, 1), CpuNetwork(shipped_folder() / f"{name}.onnx", 1, True)
    for shape in [*shapes, shapes[0]]:
        stacks = gpu.check_scene((*shape, 3))
        with ThreadPoolExecutor(1) as thread:
            got, wanted = thread.submit(network, stacks).result(), exact(stacks)
        assert [(maps.shape, maps.dtype) for maps in got] == [(maps.shape, maps.dtype) for maps in wanted]
        assert gpu.disagreement(wanted, got) < (0.15 if name == "scout" else gpu.TOLERANCE)  # the CPU's has 8 bits


def test_every_convolution_of_the_8_bit_scout_reads_bytes(tmp_path):
    from lss_uav_perception.training.quantise import quantise_scout

    stacks = gpu.check_scene((1, 128, 128, 3))
    quantise_scout(shipped_folder() / "scout.onnx", tmp_path / "scout.int8.onnx", stacks)
    for folder in (shipped_folder(), tmp_path):
        compiled = CpuNetwork(folder / "scout.int8.onnx", 1)._request(stacks.shape).get_compiled_model()
        layers = [layer.get_rt_info() for layer in compiled.get_runtime_model().get_ops()]
        convolutions = [layer for layer in layers if layer["layerType"].astype(str) == "Convolution"]
        assert {layer["runtimePrecision"].astype(str) for layer in convolutions} == {"u8"}


def test_an_engine_that_disagrees_is_refused():
    def spoilt(graph, profile, check):
        run = in_onnx_runtime(graph, profile, lambda _: None)
        check(lambda *inputs: [output * 0.8 for output in run(*inputs)])

    with pytest.raises(InputError, match="differs from the CPU"):
        gpu.GpuNetwork(shipped_folder(), "visible", spoilt)(np.zeros((2, 64, 64, 3), np.uint8))


def test_an_engine_is_built_once_and_again_if_stale_damaged_or_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    builds = []

    def engine(key, check=bool):
        return engine_cache.cached(key, lambda: sleep(0.1) or builds.append(key) or key * 9, bytes.decode, check)

    with ThreadPoolExecutor() as nodes:
        assert list(nodes.map(engine, [b"a"] * 3)) == ["a" * 9] * 3
    (path,) = engine_cache.cache_folder().glob("*.engine")
    path.write_bytes(path.read_bytes()[:-1])
    assert engine(b"a") == "a" * 9
    with pytest.raises(ValueError, match="invalid literal"):
        engine(b"b", partial(int, base=2))
    engine(b"b")
    assert builds == [b"a", b"a", b"b", b"b"]


def test_a_back_end_asked_for_by_name_never_falls_back(lss_uav, recording, tmp_path):
    if not backends.PROBLEMS["tensorrt"]():
        pytest.skip("TensorRT can run here")
    done = lss_uav(
        "run", "--infrared", recording / "infrared.mp4", "--backend", "tensorrt", "--out", tmp_path, fails=True
    )
    assert "pip install '.[gpu]'" in done.stderr


def test_doctor_names_damaged_weights(lss_uav, tmp_path):
    import shutil

    shutil.copytree(shipped_folder(), tmp_path / "models")
    (tmp_path / "models/csaff.onnx").write_bytes(b"")
    lines = lss_uav("doctor", "--models", tmp_path / "models", fails=True).stdout.splitlines()
    assert any(line.startswith("FAULT weights") and "reinstall" in line for line in lines)
    assert any(line.startswith("ok") and "openvino" in line for line in lines)
