"""The paper's blocks against values worked by hand."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lss_uav_perception.networks.blocks import AdaptivePyramid, ChannelAttention
from lss_uav_perception.networks.csaff import ChannelGate, Csaff, alignment_loss
from lss_uav_perception.networks.infrared import BranchFusion, ContrastEnhancement, LightHead, SpatialCrossAttention
from lss_uav_perception.networks.visible import AdaptiveSpp, DualPathAttention
from lss_uav_perception.recognition.trail import FEATURES, POINTS, STACK_CHIPS
from lss_uav_perception.records import CHIP_PX
from lss_uav_perception.training.loss import giou_loss
from lss_uav_perception.training.quantise import round_keeping_sums

RAMP = torch.tensor([[[[1.0, 2.0], [3.0, 6.0]]]])  # mean 3, max 6


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


def filled(module, weight):
    for name, parameter in module.requires_grad_(False).named_parameters():
        parameter.fill_(weight if name.endswith("weight") else 0)
    return module.eval()


def test_eq_1_blends_pooling_sizes_and_the_blend_can_be_learnt():
    spp, spike = AdaptiveSpp(1), torch.zeros(1, 1, 9, 9)
    spike[..., 4, 4] = 1
    pooled = spp.pool(spike)
    assert pooled[0, 0, 4, 4:].tolist() == [1, 0.75, 0.5, 0.25, 0]
    pooled.sum().backward()
    assert spp.blend.grad.abs().min() > 0


def test_eq_2_giou():
    sizes = torch.tensor([[2.0, 2.0]] * 3)
    loss = giou_loss(torch.tensor([[0.0, 0], [1, 1], [4, 0]]), sizes, torch.zeros(3, 2), sizes)
    assert loss.tolist() == pytest.approx([0, 1 - 1 / 7 + 2 / 9, 1 + 4 / 12])


def test_eq_3_channel_attention():
    # 8 hidden units, each weighted 0.1 in and 0.1 out.
    assert filled(ChannelAttention(1), 0.1)(RAMP).item() == pytest.approx(sigmoid(0.08 * (3 + 6)))


def test_eq_4_dpam_gates_two_parallel_paths_and_keeps_a_residual():
    gain = 1 + sigmoid(0.72) / 2 + sigmoid(0.1 * (12 + 12)) / 2
    assert torch.allclose(filled(DualPathAttention(1), 0.1)(RAMP), RAMP * gain)


def test_eq_6_fuses_the_branches():
    product = RAMP * 0.1
    fused = filled(BranchFusion(1, 1, cross_attention=True), 0.1)(RAMP, torch.ones_like(RAMP))
    assert torch.allclose(fused, RAMP + product * sigmoid(0.08 * 0.9) + 0.1)


def test_eq_7_cross_attention():
    main, thermal = torch.tensor([[[[0.0, 1.0]]]]), torch.tensor([[[[0.0, 2.0]]]])
    assert filled(SpatialCrossAttention(1, 1), 1)(main, thermal).ravel().tolist() == pytest.approx([1, 2 * sigmoid(2)])


def test_eq_8_scales_the_box_and_gives_each_cell_a_class():
    assert filled(LightHead(1), 1)(RAMP)[0, 1, 1].tolist() == pytest.approx([6, 0.6, 0.6, 0.6, 0.6, 6, 6, 6])


def test_eq_9_contrast_enhancement():
    assert filled(ContrastEnhancement(1), 1)(RAMP)[0, 0, 0, 1].item() == pytest.approx(2 * (1 + sigmoid(2)))


def test_eq_10_gates_each_scale():
    pyramid = filled(AdaptivePyramid([1, 1, 1], 1), 1)
    pyramid.smooth_middle = pyramid.smooth_fine = torch.nn.Identity()
    merged = pyramid([torch.full((1, 1, side, side), value) for side, value in ((4, 0.1), (2, 0.2), (1, 0.3))])
    assert merged[0, 0, 0, 0].item() == pytest.approx(sum(v * sigmoid(8 * v) for v in (0.1, 0.2, 0.3)), rel=1e-4)


@given(st.integers(0, 999))
def test_rounding_keeps_filters_blind_to_brightness(seed):
    weights = np.random.default_rng(seed).normal(0, 30, (5, 3, 4, 4))
    weights -= weights.mean((1, 2, 3), keepdims=True)
    rounded = round_keeping_sums(weights)
    assert not rounded.sum((1, 2, 3)).any()
    assert np.abs(rounded - weights).max() < 1


def test_sam_and_ffm_worked_by_hand():
    image, motion = torch.tensor([[1.0, 0], [0, 2], [3, 0]]), torch.tensor([[5.0, 0], [1, 0], [-1, 0]])
    assert alignment_loss(image, motion).item() == pytest.approx((0 + 1 + 4) / 3)
    gate = ChannelGate(16).eval()
    for layer in (gate.gate[0], gate.gate[3]):
        torch.nn.init.constant_(layer.weight, 0.5)
        torch.nn.init.zeros_(layer.bias)
    hidden = 16 * 0.5 * 0.25
    wanted = 0.25 / (1 + np.exp(-0.5 * hidden * (hidden + 3) / 6))
    assert gate(torch.full((1, 16, 2, 2), 0.25)).detach().numpy() == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize("preset", ["edge", "paper"])
def test_the_loss_has_its_three_parts(preset):
    torch.manual_seed(0)
    network, wanted = Csaff(preset).eval(), torch.eye(4)[:2]
    inputs = torch.rand(2, STACK_CHIPS, CHIP_PX, CHIP_PX) * 255, torch.randn(2, POINTS, FEATURES)
    with torch.no_grad():
        image, motion = network.embed(*inputs)
        fused, alone = network(*inputs)[0], network.motion_head(motion.flatten(1)).log_softmax(1)
        parts = alignment_loss(image, motion) - (wanted * fused).sum() / 2 - 0.1 * (wanted * alone).sum() / 2
        assert network.loss(*inputs, wanted).item() == pytest.approx(parts.item(), rel=1e-4)
