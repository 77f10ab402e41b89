"""What each cell of an output map should say, and the loss on what it did say."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lss_uav_perception.detection.maps import CLASS_LOGITS, CONFIDENCE, LOG_SIZE, OFFSET
from lss_uav_perception.records import Array

# Channels of a wanted map. Offset and log size sit where an output map has them.
POSITIVE, LABEL, NEGATIVE, BOX_WEIGHT = 0, 5, 6, 7


def wanted_map(targets: Array, side: int, stride: int, max_target_px: float) -> Array:
    """Cells near a target's centre are positive, with weights that sum to 1; its fringe is left free."""
    cells = side // stride
    wanted = np.zeros((cells, cells, 8), np.float32)
    wanted[..., NEGATIVE] = 1
    grid = np.arange(cells) + 0.5
    for x, y, w, h, label, loose in sorted(targets / (*[stride] * 4, 1, 1), key=lambda t: -t[2]):
        dx, dy = x + w / 2 - grid, y + h / 2 - grid
        across, down = np.abs(dx), np.abs(dy)[:, None]
        oversized = max(w, h) * stride > 1.3 * max_target_px
        fringe = 0.55 if loose or oversized else 0.3
        wanted[(across < max(1.4, fringe * w)) & (down < max(1.4, fringe * h)), NEGATIVE] = 0
        rows, columns = np.nonzero((across <= max(0.8, 0.14 * w)) & (down <= max(0.8, 0.14 * h)))
        if len(rows) and not oversized:
            weight = 1 / len(rows)
            wanted[rows, columns] = (weight, 0, 0, np.log(w), np.log(h), label, 0, weight * (0.1 if loose else 1))
            wanted[rows, columns, 1], wanted[rows, columns, 2] = dx[columns], dy[rows]
    return wanted


def giou_loss(centres: Tensor, sizes: Tensor, true_centres: Tensor, true_sizes: Tensor) -> Tensor:
    """Eq. 2: 1 - IoU + |C - (B union B_gt)| / |C|."""
    lows = torch.stack([centres - sizes / 2, true_centres - true_sizes / 2])
    highs = torch.stack([centres + sizes / 2, true_centres + true_sizes / 2])
    overlap = (highs.amin(0) - lows.amax(0)).clamp(min=0).prod(-1)
    union = sizes.prod(-1) + true_sizes.prod(-1) - overlap
    enclosing = (highs.amax(0) - lows.amin(0)).prod(-1)
    return 1 - overlap / union + (enclosing - union) / enclosing


def losses(maps: Tensor, wanted: Tensor, positive_weight: float) -> dict[str, Tensor]:
    """The loss's terms, each a mean over the crops. `wanted` is on the CPU, so that no GPU is waited for."""
    positive = (wanted[..., POSITIVE] > 0).nonzero().to(maps.device, non_blocking=True).unbind(1)
    wanted = wanted.to(maps.device, non_blocking=True)
    logits = maps[..., CONFIDENCE]
    presence = positive_weight * wanted[..., POSITIVE] * F.softplus(-logits) + wanted[..., NEGATIVE] * F.softplus(
        logits
    )
    said, true = maps[positive], wanted[positive]
    giou = giou_loss(said[:, OFFSET], said[:, LOG_SIZE].clamp(-3, 5).exp(), true[:, OFFSET], true[:, LOG_SIZE].exp())
    # GIoU alone barely pulls on boxes of a few pixels that do not overlap yet.
    distance = F.smooth_l1_loss(said[:, 1:5], true[:, 1:5], reduction="none", beta=0.1).sum(1)
    terms = {"presence": presence.sum(), "box": ((giou + 0.5 * distance) * true[:, BOX_WEIGHT]).sum()}
    if said[:, CLASS_LOGITS].shape[1]:
        wrong = F.cross_entropy(said[:, CLASS_LOGITS], true[:, LABEL].long(), reduction="none", label_smoothing=0.03)
        terms["class"] = (wrong * true[:, POSITIVE]).sum()
    return {name: term / len(maps) for name, term in terms.items()}
