"""Trains the image encoders that SAC's policy and critics share."""

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor, nn

from dt_rl_agent.learners.adam import Adam
from dt_rl_agent.policies.encoder import Encoder
from dt_rl_core.records import Spec, split_frames

SHIFT = 48  # an image is shifted at random by up to one pixel in this many (Kostrikov et al. 2020)


class Vision:
    """An encoder for each image. The critics' loss and the imitation loss train them.

    The policy's own loss does not, since it would make the features fit the critics' errors.
    """

    def __init__(self, spec: Spec, learning_rate: float, device: str) -> None:
        self._shapes, self._device = spec.images, device
        self.encoders = nn.ModuleList(map(Encoder, spec.images.values())).to(device)
        self.adam = Adam(self.encoders.parameters(), learning_rate, device)

    def features(self, frames: np.ndarray, random: np.random.Generator) -> Tensor:
        """Return the features of a batch of frames, each of which is first shifted at random."""
        images = split_frames(frames, self._shapes).values()
        shifted = (
            torch.as_tensor(_shifted(batch, random), device=self._device) for batch in images
        )
        return torch.cat([encode(b) for encode, b in zip(self.encoders, shifted, strict=True)], 1)

    def learn(self, features: Tensor, gradient: Tensor) -> None:
        """Take one step, given the losses' gradient at the `features`."""
        self.adam.minimise((features * gradient).sum())


def _shifted(images: np.ndarray, random: np.random.Generator) -> np.ndarray:
    count, height, width, colours = images.shape
    most = round(min(height, width) / SHIFT)
    padded = np.pad(images, [(0, 0), (most, most), (most, most), (0, 0)], "edge")
    windows = sliding_window_view(padded, (height, width, colours), (1, 2, 3))
    return windows[np.arange(count), *random.integers(2 * most + 1, size=(2, count)), 0]
