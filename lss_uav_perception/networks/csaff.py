"""Cross-modal semantic alignment and feature fusion. Equation numbers are those of the CSAFF paper."""

from itertools import pairwise
from typing import NamedTuple

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lss_uav_perception.networks.blocks import bottleneck_stage, channels_first, conv_norm_relu, global_mean
from lss_uav_perception.recognition.trail import FEATURES, STACK_CHIPS
from lss_uav_perception.records import CHIP_PX, CLUTTER, Preset

ALPHA, BETA, GAMMA = 1.0, 1.0, 0.1
REDUCTION = 16
PAPER_IMAGE_PX = 256
NOISE_GREY = 3.0
PLANES = STACK_CHIPS + 2


class Parts(NamedTuple):
    """What an ablation leaves in."""

    image: bool = True
    motion: bool = True
    sam: bool = True
    ffm: bool = True


WHOLE = Parts()


class TargetPlanes(nn.Module):
    """From chips (N, STACK_CHIPS, H, W): their mean, each one's difference from it, and the size of those.

    The background's level and the target's contrast are taken out, and the corners faded: they tell the site.
    """

    def __init__(self) -> None:
        super().__init__()
        axis = torch.linspace(-1, 1, CHIP_PX)
        window = ((1.15 - torch.hypot(axis[:, None], axis)) / 0.35).clamp(0, 1)
        self.register_buffer("window", window, persistent=False)
        self.register_buffer("rim", (1 - window) / (1 - window).mean(), persistent=False)

    def forward(self, chips: Tensor) -> Tensor:
        chips = chips.float()
        contrast = (chips - (chips * self.get_buffer("rim")).mean((2, 3), keepdim=True)) * self.get_buffer("window")
        contrast = 3 * contrast / (contrast.abs().amax((2, 3), keepdim=True).mean(1, keepdim=True) + NOISE_GREY)
        mean = contrast.mean(1, keepdim=True)
        return torch.cat([mean, contrast - mean, 3 * (contrast - mean).abs().mean(1, keepdim=True)], 1)


def _conv_norm_1d(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    """On (N, C, 1, time): two-dimensional layers are the ones that every runtime has tuned."""
    conv = nn.Conv2d(inputs, outputs, (1, kernel), (1, stride), (0, kernel // 2), bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


class BasicBlock1d(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            _conv_norm_1d(inputs, outputs, 3, stride), nn.ReLU(), _conv_norm_1d(outputs, outputs, 3)
        )
        self.shortcut = nn.Identity() if (inputs, stride) == (outputs, 1) else _conv_norm_1d(inputs, outputs, 1, stride)

    def forward(self, features: Tensor) -> Tensor:
        return F.relu(self.body(features) + self.shortcut(features))


def sequence_encoder(widths: tuple[int, ...], depth: int) -> nn.Module:
    """Eq. 13. At the paper's widths and a depth of 2, it is ResNet-18."""
    layers = [_conv_norm_1d(FEATURES, widths[0], 7, 2), nn.ReLU(), nn.MaxPool2d((1, 3), (1, 2), (0, 1))]
    for stage, (inputs, outputs) in enumerate(pairwise((widths[0], *widths))):
        layers += [BasicBlock1d(inputs, outputs, 2 if stage else 1)]
        layers += [BasicBlock1d(outputs, outputs, 1) for _ in range(depth - 1)]
    return nn.Sequential(*layers)


def image_encoder(preset: Preset, pretrained: bool) -> nn.Module:
    """Eq. 12."""
    if preset == "paper":
        resnet = timm.create_model("resnet50.a1_in1k", pretrained, in_chans=PLANES, num_classes=0, global_pool="")
        return nn.Sequential(nn.Upsample(scale_factor=PAPER_IMAGE_PX / CHIP_PX, mode="bilinear"), resnet)
    stem = conv_norm_relu(PLANES, 16, 2, 2), conv_norm_relu(16, 48, 3, 2)
    return nn.Sequential(
        *stem, bottleneck_stage(48, 48, 1, 1), bottleneck_stage(48, 96, 2, 2), bottleneck_stage(96, 128, 2, 1)
    )


class ChannelGate(nn.Module):
    """Eqs. 18-23: X sigmoid(conv(hardswish(BN(conv(GAP(X))))))."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = channels // REDUCTION
        self.gate = nn.Sequential(
            nn.Conv2d(channels, hidden, 1), nn.BatchNorm2d(hidden), nn.Hardswish(), nn.Conv2d(hidden, channels, 1)
        )

    def forward(self, features: Tensor) -> Tensor:
        return features * torch.sigmoid(self.gate(global_mean(features)))


def alignment_loss(image: Tensor, motion: Tensor) -> Tensor:
    """SAM, Eqs. 14-17: the mean of (1 - cos)^2."""
    return ((1 - F.cosine_similarity(image.flatten(1), motion.flatten(1))) ** 2).mean()


class Csaff(nn.Module):
    """From chips and sequences, the log-probability of each of CLASSES and of CLUTTER."""

    def __init__(self, preset: Preset, pretrained: bool = False, parts: Parts = WHOLE) -> None:
        super().__init__()
        seen, widths, depth = (2048, (64, 128, 256, 512), 2) if preset == "paper" else (128, (24, 32, 48, 96), 1)
        self.parts, width = parts, widths[-1]
        self.planes, self.image, self.motion = (
            TargetPlanes(),
            image_encoder(preset, pretrained),
            sequence_encoder(widths, depth),
        )
        # The encoders' widths differ, and a cosine needs them alike.
        self.projections = nn.ModuleList(_conv_norm_1d(inputs, width, 1) for inputs in (seen, width))
        self.gates = nn.ModuleList(ChannelGate(width) if parts.ffm else nn.Identity() for _ in range(2))
        self.fused_head = nn.Linear(width * (parts.image + parts.motion), CLUTTER + 1)
        self.motion_head = nn.Linear(width, CLUTTER + 1)

    def embed(self, chips: Tensor, sequences: Tensor) -> list[Tensor]:
        """(N, width, 1, 1) for each modality that is left in."""
        embeddings = []
        if self.parts.image:
            embeddings.append(self.projections[0](global_mean(self.image(self.planes(chips)))))
        if self.parts.motion:
            embeddings.append(self.projections[1](global_mean(self.motion(channels_first(sequences[:, None])))))
        return embeddings

    def fuse(self, embeddings: list[Tensor]) -> Tensor:
        """FFM, Eq. 24, and the concatenation of Eq. 25."""
        return torch.cat([gate(z) for gate, z in zip(self.gates, embeddings, strict=False)], 1).flatten(1)

    def forward(self, chips: Tensor, sequences: Tensor) -> tuple[Tensor]:
        return (self.fused_head(self.fuse(self.embed(chips, sequences))).log_softmax(1),)

    def loss(self, chips: Tensor, sequences: Tensor, wanted: Tensor) -> Tensor:
        """Eqs. 26 and 27. `wanted` holds probabilities."""
        embeddings = self.embed(chips, sequences)
        loss = BETA * F.cross_entropy(self.fused_head(self.fuse(embeddings)), wanted)
        if len(embeddings) == 2:
            loss = loss + GAMMA * F.cross_entropy(self.motion_head(embeddings[1].flatten(1)), wanted)
            loss = loss + ALPHA * self.parts.sam * alignment_loss(*embeddings)
        return loss
