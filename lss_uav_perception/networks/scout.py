"""The scout: a small network that scans every pixel for places worth a closer look."""

import torch
from torch import Tensor, nn

from lss_uav_perception.networks.blocks import channels_first, confidence_layer, conv_norm_relu, output_map, upsample


class Scout(nn.Module):
    """From a byte stack (N, H, W, 3), a map at stride 8 of confidence logit and box.

    The first layer is linear in the bytes, so an 8-bit runtime reads the stack as it is. It is
    learnt in a better basis: zero-mean filters on the frame, free filters on the two differences.
    Its output saturates, which keeps faint targets apart from noise when it is quantised.
    """

    def __init__(self) -> None:
        super().__init__()
        self.filters = nn.Parameter(torch.randn(16, 3, 4, 4) * 0.1)
        self.brightness = nn.Parameter(torch.zeros(16, 1, 1, 1))
        self.bias = nn.Parameter(torch.full((16,), 0.5))
        self.fine = nn.Sequential(conv_norm_relu(16, 32, 4, 2), conv_norm_relu(32, 32))
        self.coarse = nn.Sequential(conv_norm_relu(32, 32, 3, 2), conv_norm_relu(32, 32), conv_norm_relu(32, 32))
        self.merge = conv_norm_relu(64, 32, 1)
        self.confidence = confidence_layer(32)
        self.box = nn.Conv2d(32, 4, 1)

    def first_layer(self) -> Tensor:
        frame, recent, older = (self.filters[:, plane : plane + 1] for plane in range(3))
        frame = frame - frame.mean((2, 3), keepdim=True) + self.brightness / 256
        return torch.cat([frame + recent + older, -recent, -older], 1) / 16

    def forward(self, stack: Tensor) -> tuple[Tensor]:
        # Filters that cancel a bright background need more digits than mixed precision has.
        with torch.autocast(stack.device.type, enabled=False):
            edges = nn.functional.conv2d(channels_first(stack).float(), self.first_layer(), self.bias, 4)
        fine = self.fine(nn.functional.relu6(edges))
        merged = self.merge(torch.cat([fine, upsample(self.coarse(fine))], 1))
        return (output_map(self.confidence(merged), self.box(merged)),)
