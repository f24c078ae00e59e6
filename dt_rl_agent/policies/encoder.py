"""The image encoder in torch, to learn with. `layers.encode` is the same in numpy, to act with."""

import torch
from torch import Tensor, nn

from dt_rl_agent.policies.layers import CHANNELS, SHARPNESS, keypoint_grid

GRID = 12  # the least number of patches along an image's shorter side, if it has that many pixels


class Encoder(nn.Module):
    """Two convolutions, and a spatial softmax that gives the place of each feature.

    The first convolution cuts the image into patches that do not overlap, which makes it cheap.
    """

    grid: Tensor

    def __init__(self, shape: list[int]) -> None:
        super().__init__()
        height, width, colours = shape
        patch = max(1, min(height, width) // GRID)
        self.patches = nn.Conv2d(colours, CHANNELS, patch, stride=patch)
        self.maps = nn.Conv2d(CHANNELS, CHANNELS, 3)
        for layer in self.patches, self.maps:
            nn.init.kaiming_normal_(layer.weight)
        grid = keypoint_grid(height // patch - 2, width // patch - 2)
        self.register_buffer("grid", torch.from_numpy(grid), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        """Return the features of a batch of uint8 images, whose colours are the last axis."""
        # As one product on the raw bytes, the first convolution takes half the time.
        (count, height, width, colours), size = images.shape, self.patches.stride[0]
        rows, columns = height // size, width // size
        cells = images[:, : rows * size, : columns * size].reshape(count, rows, size, columns, -1)
        patches = cells.transpose(2, 3).reshape(-1, size * size * colours).float()
        kernels = self.patches.weight.permute(0, 2, 3, 1).flatten(1)
        assert self.patches.bias is not None
        hidden = torch.addmm(self.patches.bias - kernels.sum(1), patches, kernels.T * (2 / 255))
        hidden = hidden.relu_().view(count, rows, columns, -1).permute(0, 3, 1, 2)
        maps = self.maps(hidden).flatten(2)
        places = (SHARPNESS * maps).softmax(-1) @ self.grid
        return torch.cat([places.flatten(1), maps.mean(-1)], 1)
