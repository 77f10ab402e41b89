"""The EADW paper's visible detector (Eqs. 1-4)."""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lss_uav_perception.networks.blocks import (
    CONTRAST_PLANES,
    AdaptivePyramid,
    ChannelAttention,
    ContrastPlanes,
    bottleneck_stage,
    channels_first,
    confidence_layer,
    conv_norm_relu,
    output_map,
    pixels_first,
)
from lss_uav_perception.records import CLASSES, Preset


class DualPathAttention(nn.Module):
    """DPAM: F + g F W_c + (1 - g) F W_s, with a learnt gate g per channel.

    W_c is Eq. 3. W_s is Eq. 4, sigmoid(conv7x7([mean(F); max(F)])), taken from F itself: the
    paths are parallel, as the paper's text says, where its Eq. 4 puts them in series.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channel = ChannelAttention(channels)
        self.spatial = nn.Conv2d(2, 1, 7, padding=3)
        self.gate = nn.Parameter(torch.zeros(channels))

    def forward(self, features: Tensor) -> Tensor:
        pixels = pixels_first(features)
        pooled = torch.cat([pixels.mean(3, keepdim=True), pixels.max(3, keepdim=True).values], 3)
        spatial = pixels_first(torch.sigmoid(self.spatial(channels_first(pooled))))
        gate = torch.sigmoid(self.gate).to(pixels.dtype)
        return channels_first(pixels * (1 + gate * pixels_first(self.channel(features)) + (1 - gate) * spatial))


class AdaptiveSpp(nn.Module):
    """Eq. 1's learnt pooling size, as a learnt blend per channel of kernels 1, 3, 5 and 7."""

    KERNELS = 4

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.blend = nn.Parameter(torch.zeros(self.KERNELS, channels))
        self.mix = conv_norm_relu(2 * channels, channels, 1)

    def pool(self, features: Tensor) -> Tensor:
        weights = self.blend.softmax(0).to(features.dtype)[..., None, None]
        blended = weights[0] * features
        for index in range(1, self.KERNELS):
            features = F.max_pool2d(features, 3, 1, 1)
            blended = blended + weights[index] * features
        return blended

    def forward(self, features: Tensor) -> Tensor:
        return self.mix(torch.cat([features, self.pool(features)], 1))


class DecoupledHead(nn.Module):
    """One branch for confidence and box, another for the class."""

    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.locate = conv_norm_relu(width, width, kernel)
        self.confidence = confidence_layer(width)
        self.box = nn.Conv2d(width, 4, 1)
        self.classify = nn.Sequential(conv_norm_relu(width, width, kernel), nn.Conv2d(width, len(CLASSES), 1))

    def forward(self, features: Tensor) -> Tensor:
        located = self.locate(features)
        return output_map(self.confidence(located), self.box(located), self.classify(features))


class VisibleDetector(nn.Module):
    """ResNet stages 1-3 with DPAM, adaptive SPP, adaptive pyramid and a decoupled head."""

    def __init__(self, preset: Preset, pretrained: bool = False) -> None:
        super().__init__()
        self.planes = ContrastPlanes()
        if preset == "paper":
            resnet = timm.create_model("resnet50.a1_in1k", pretrained=pretrained, in_chans=CONTRAST_PLANES)
            self.stem = nn.Sequential(*(resnet.get_submodule(name) for name in ("conv1", "bn1", "act1", "maxpool")))
            self.stages = nn.ModuleList(resnet.get_submodule(f"layer{index}") for index in (1, 2, 3))
            channels, width, head_kernel = (256, 512, 1024), 256, 3
        else:
            channels, width, head_kernel = (32, 64, 96), 32, 1
            self.stem = conv_norm_relu(CONTRAST_PLANES, 32, 6, 4)
            self.stages = nn.ModuleList(
                [bottleneck_stage(32, 32, 1, 1), bottleneck_stage(32, 64, 2, 2), bottleneck_stage(64, 96, 2, 1)]
            )
        self.attention = nn.ModuleList(DualPathAttention(c) for c in channels)
        self.spp = AdaptiveSpp(channels[-1])
        self.pyramid = AdaptivePyramid(channels, width)
        self.head = DecoupledHead(width, head_kernel)

    def forward(self, stack: Tensor) -> tuple[Tensor, Tensor]:
        features = self.stem(self.planes(stack))
        levels = []
        for stage, attention in zip(self.stages, self.attention, strict=True):
            features = attention(stage(features))
            levels.append(features)
        merged = self.pyramid([*levels[:2], self.spp(features)])
        return self.head(merged), pixels_first(merged)
