"""Blocks that several networks share. Equation numbers are those of the EADW paper."""

from collections.abc import Sequence

import torch
from timm.models.resnet import Bottleneck, downsample_conv
from torch import Tensor, nn
from torch.nn import functional as F

CONTRAST_PLANES = 4
CONFIDENCE_PRIOR_LOGIT = -4.0


def conv_norm_relu(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    """A convolution whose output is exactly `stride` times smaller, for odd and even kernels."""
    padding = (kernel - stride + 1) // 2
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)
    )


def bottleneck_stage(inputs: int, outputs: int, stride: int, depth: int) -> nn.Sequential:
    """A stage of ResNet-50's blocks, for the narrow presets."""
    shortcut = downsample_conv(inputs, outputs, 1, stride) if stride > 1 else None
    # A base width of 128 squeezes by 2, not 4: at these widths a quarter would leave 8 channels.
    first = Bottleneck(inputs, outputs // 4, stride, shortcut, base_width=128)
    return nn.Sequential(first, *(Bottleneck(outputs, outputs // 4, base_width=128) for _ in range(depth - 1)))


def upsample(features: Tensor, factor: int = 2) -> Tensor:
    return F.interpolate(features, scale_factor=factor, mode="nearest")


def pixels_first(features: Tensor) -> Tensor:
    """(N, H, W, C). Reducing in this order keeps gradients channels-last, and a CPU trains twice as fast."""
    return features.permute(0, 2, 3, 1)


def channels_first(features: Tensor) -> Tensor:
    return features.permute(0, 3, 1, 2)


def global_mean(features: Tensor) -> Tensor:
    return channels_first(pixels_first(features).mean((1, 2), keepdim=True))


def output_map(*parts: Tensor) -> Tensor:
    """Confidence logit, box and class logits as one (N, H, W, C) map; `detection.maps` decodes it."""
    return torch.cat([pixels_first(part) for part in parts], 3)


class ContrastPlanes(nn.Module):
    """Turn a byte stack (N, H, W, 3) into brightness, local contrast and two frame differences.

    Each is compressed by x / (1 + |x|), so that a target a few grey levels from its background and
    one that saturates the sensor both land in a useful range.
    """

    def __init__(self) -> None:
        super().__init__()
        mix = torch.tensor([[1 / 128, 0, 0], [1 / 16, 0, 0], [1 / 16, -1 / 16, 0], [1 / 16, 0, -1 / 16]])
        surround = torch.zeros(CONTRAST_PLANES, 3, 1, 1)
        surround[1, 0] = -1 / 16
        self.register_buffer("mix", mix[:, :, None, None], persistent=False)
        self.register_buffer("surround", surround, persistent=False)
        self.register_buffer("offset", torch.tensor([-1.0, 0, 0, 0]), persistent=False)

    def forward(self, stack: Tensor) -> Tensor:
        pixels = channels_first(stack).float()
        local_mean = F.avg_pool2d(F.avg_pool2d(pixels, 4), 3, 1, 1, count_include_pad=False)
        baseline = F.conv2d(local_mean, self.get_buffer("surround"), self.get_buffer("offset"))
        planes = F.conv2d(pixels, self.get_buffer("mix")) + upsample(baseline, 4)
        return planes / (1 + planes.abs())


def channel_mlp(channels: int) -> nn.Sequential:
    hidden = max(channels // 16, 8)
    return nn.Sequential(nn.Conv2d(channels, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, channels, 1))


class ChannelAttention(nn.Module):
    """Eq. 3: W_c = sigmoid(MLP(GAP(F)) + MLP(GMP(F)))."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mlp = channel_mlp(channels)

    def forward(self, features: Tensor) -> Tensor:
        return torch.sigmoid(self.mlp(global_mean(features)) + self.mlp(F.adaptive_max_pool2d(features, 1)))


class AdaptivePyramid(nn.Module):
    """Merge strides 16, 8 and 4 top-down, each scaled by Eq. 10: w_s = sigmoid(MLP(GAP(F_s)))."""

    def __init__(self, channels: Sequence[int], width: int) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(
            nn.Sequential(nn.Conv2d(c, width, 1, bias=False), nn.BatchNorm2d(width)) for c in channels
        )
        self.gates = nn.ModuleList(channel_mlp(width) for _ in channels)
        self.smooth_middle = conv_norm_relu(width, width)
        self.smooth_fine = conv_norm_relu(width, width)

    def forward(self, levels: Sequence[Tensor]) -> Tensor:
        gated = []
        for level, lateral, gate in zip(levels, self.laterals, self.gates, strict=True):
            projected = lateral(level)
            gated.append(projected * torch.sigmoid(gate(global_mean(projected))))
        fine, middle, coarse = gated
        return self.smooth_fine(fine + upsample(self.smooth_middle(middle + upsample(coarse))))


def confidence_layer(channels: int) -> nn.Conv2d:
    """A 1x1 convolution that starts out saying "nothing here", as is true of nearly every cell."""
    layer = nn.Conv2d(channels, 1, 1)
    assert layer.bias is not None
    nn.init.constant_(layer.bias, CONFIDENCE_PRIOR_LOGIT)
    return layer
