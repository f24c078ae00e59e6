"""The mirror step: argmax over θ of ⟨G, θ⟩ − D(θ, θ₀)/η, for the divergence of ψ = ½‖θ‖ₚ²."""

import torch
from torch import Tensor


def mirror_step(weights: Tensor, step: Tensor, p: float) -> Tensor:
    """`step` is ηG. The maximum has ∇ψ(θ) = ∇ψ(θ₀) + ηG, and the dual norm's map undoes ∇ψ."""
    if p == 2:
        return weights + step
    return _mirror_map(_mirror_map(weights.double(), p) + step, p / (p - 1)).to(weights.dtype)


def _mirror_map(point: Tensor, p: float) -> Tensor:
    """The gradient of ½‖x‖ₚ²."""
    norm = torch.linalg.vector_norm(point, p)
    return point.sign() * norm * (point.abs() / norm) ** (p - 1) if norm else point
