"""The EADW paper's infrared detector (Eqs. 6-10)."""

import timm
import torch
from timm.models.convnext import ConvNeXtBlock, ConvNeXtStage
from torch import Tensor, nn

from lss_uav_perception.networks.blocks import (
    CONTRAST_PLANES,
    AdaptivePyramid,
    ChannelAttention,
    ContrastPlanes,
    confidence_layer,
    conv_norm_relu,
    output_map,
    pixels_first,
    upsample,
)
from lss_uav_perception.records import CLASSES, Preset


class LightUNet(nn.Module):
    """The auxiliary branch: thermal gradients at strides 4, 8 and 16."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [conv_norm_relu(CONTRAST_PLANES, width, 4, 4), *(conv_norm_relu(width, width, 3, 2) for _ in range(2))]
        )
        self.up = nn.ModuleList(conv_norm_relu(width, width, 1) for _ in range(2))

    def forward(self, planes: Tensor) -> list[Tensor]:
        fine = self.down[0](planes)
        middle = self.down[1](fine)
        coarse = self.down[2](middle)
        middle = middle + upsample(self.up[1](coarse))
        return [fine + upsample(self.up[0](middle)), middle, coarse]


class SpatialCrossAttention(nn.Module):
    """Eq. 7: softmax(Q W_Q (K W_K)^T / sqrt(d)) V W_V, the main branch asking the UNet branch."""

    def __init__(self, main: int, thermal: int) -> None:
        super().__init__()
        self.scale = thermal**-0.5
        self.query = nn.Linear(main, thermal)
        self.key = nn.Linear(thermal, thermal)
        self.value = nn.Linear(thermal, main)

    def forward(self, main: Tensor, thermal: Tensor) -> Tensor:
        queries, context = main.flatten(2).transpose(1, 2), thermal.flatten(2).transpose(1, 2)
        weights = (self.query(queries) @ self.key(context).transpose(1, 2) * self.scale).softmax(-1)
        return (weights @ self.value(context)).transpose(1, 2).reshape_as(main)


class BranchFusion(nn.Module):
    """Eq. 6: F_main + SCA(F_main, F_thermal) + CA(F_main * F_thermal).

    SCA is quadratic in pixels, so only the coarsest level has it; the residual carries the rest.
    """

    def __init__(self, main: int, thermal: int, cross_attention: bool) -> None:
        super().__init__()
        self.align = nn.Conv2d(thermal, main, 1)
        self.channel = ChannelAttention(main)
        self.cross = SpatialCrossAttention(main, thermal) if cross_attention else None

    def forward(self, main: Tensor, thermal: Tensor) -> Tensor:
        product = main * self.align(thermal)
        fused = main + product * self.channel(product)
        return fused if self.cross is None else fused + self.cross(main, thermal)


class ContrastEnhancement(nn.Module):
    """Eq. 9: F * (1 + sigmoid(conv(F)))."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(channels, channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        return features * (1 + torch.sigmoid(self.conv(features)))


class LightHead(nn.Module):
    """Eq. 8, with a class for each cell where the paper pools one for the whole image."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.confidence = confidence_layer(width)
        self.box = nn.Sequential(nn.Conv2d(width, width, 1), nn.ReLU(), nn.Conv2d(width, 4, 1))
        self.classify = nn.Conv2d(width, len(CLASSES), 1)

    def forward(self, features: Tensor) -> Tensor:
        return output_map(self.confidence(features), 0.1 * self.box(features), self.classify(features))


def _narrow_stage(inputs: int, outputs: int, stride: int, depth: int) -> nn.Module:
    # Batch normalisation folds into the convolutions on export; layer normalisation cannot.
    return ConvNeXtStage(
        inputs,
        outputs,
        3,
        stride,
        depth,
        ls_init_value=None,  # type: ignore[arg-type]
        conv_mlp=True,
        act_layer="relu",
        norm_layer=nn.BatchNorm2d,
    )


def _dilate(stage: nn.Module) -> None:
    for block in stage.modules():
        if isinstance(block, ConvNeXtBlock):
            reach = block.conv_dw.kernel_size[0] - 1
            block.conv_dw.dilation, block.conv_dw.padding = (2, 2), (reach, reach)


class InfraredDetector(nn.Module):
    """A dilated ConvNeXt branch and a UNet branch, fused, then gated pyramid and light head."""

    def __init__(self, preset: Preset, pretrained: bool = False) -> None:
        super().__init__()
        self.planes = ContrastPlanes()
        if preset == "paper":
            convnext = timm.create_model("convnext_tiny.fb_in1k", pretrained=pretrained, in_chans=CONTRAST_PLANES)
            self.stem = convnext.get_submodule("stem")
            self.stages = nn.ModuleList(convnext.get_submodule(f"stages.{index}") for index in range(3))
            channels, thermal, width = (96, 192, 384), 64, 128
        else:
            channels, thermal, width = (16, 48, 64), 16, 32
            self.stem = conv_norm_relu(CONTRAST_PLANES, 16, 6, 4)
            self.stages = nn.ModuleList(
                [_narrow_stage(16, 16, 1, 1), _narrow_stage(16, 48, 2, 2), _narrow_stage(48, 64, 2, 1)]
            )
        _dilate(self.stages[2])
        self.unet = LightUNet(thermal)
        self.fusions = nn.ModuleList(BranchFusion(c, thermal, c == channels[-1]) for c in channels)
        self.pyramid = AdaptivePyramid(channels, width)
        self.enhance = ContrastEnhancement(width)
        self.head = LightHead(width)

    def forward(self, stack: Tensor) -> tuple[Tensor, Tensor]:
        planes = self.planes(stack)
        main = self.stem(planes)
        levels = []
        for stage, fusion, thermal in zip(self.stages, self.fusions, self.unet(planes), strict=True):
            main = stage(main)
            levels.append(fusion(main, thermal))
        merged = self.enhance(self.pyramid(levels))
        return self.head(merged), pixels_first(merged)
