"""Soft Actor-Critic (Haarnoja et al. 2018). `sac` and `fast_sac` are two sets of its options."""

from copy import deepcopy
from math import exp, inf, log
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from dt_rl_agent.experience import PriorData, Transition
from dt_rl_agent.learners.adam import Adam
from dt_rl_agent.learners.compiled import sac, sac_layer_norm
from dt_rl_agent.learners.extrapolation import Extrapolation
from dt_rl_agent.learners.frames import FrameStore
from dt_rl_agent.learners.learner import Learner, Metrics, require_activation_memory
from dt_rl_agent.learners.replay import Replay, Spans
from dt_rl_agent.learners.vision import Vision
from dt_rl_agent.policies.actors import SquashedActor
from dt_rl_agent.policies.layers import FEATURES
from dt_rl_agent.policies.policy import (
    FlatWeights,
    NormalizedCritics,
    SquashedPolicy,
    TwinCritics,
    relu_network,
)
from dt_rl_core.records import Floats, Spec
from dt_rl_core.settings.algorithms import FastSACSettings, SACSettings
from dt_rl_core.timing import steps_in, to_ns

METRICS = ("critic_loss", "policy_loss", "entropy", "temperature")


class Options(NamedTuple):
    """The ways in which variants of SAC differ. The defaults are those of Farrahi 2021, 3.4."""

    capacity: int  # of the replay buffer, in cycles
    capacity_name: str  # for the message if the buffer does not fit in memory
    first_update: float  # updates start once more cycles than this are stored
    tau: float  # the fraction by which the target critics move at each update
    layer_norm: bool = False  # in the critics
    first_temperature: float = 1.0
    output_scale: float = 1.0  # multiplies the initial weights of the policy's last layer
    cycles_per_update: float = 1.0
    updates_at_once: float = 1  # the most updates before the actor gets the new weights
    policy_every: int = 1  # critic updates for each policy update
    n_step: int = 1  # cycles whose rewards are summed before bootstrapping
    noise_correlation: float = 0.0  # of the exploration noise, from one cycle to the next
    scales_rewards: bool = False  # by their running statistics, if `normalize` is on
    weights_kept: float = 1.0  # the factor of decoupled weight decay at each update
    imitation: float = 0.0  # the initial weight of the imitation loss
    imitation_time: float = inf  # seconds in which that weight decays to 1/e
    policy_draw: int = 0  # which of an update's two noise draws the policy step uses
    extrapolates: bool = False  # whether the critics get the head start of `Extrapolation`


def options_of(settings: SACSettings | FastSACSettings) -> Options:
    """Return the options that the settings of `sac` or `fast_sac` stand for."""
    if isinstance(settings, SACSettings):
        return Options(settings.buffer_size, "buffer_size", settings.minibatch_size, settings.tau)
    dt, rate = settings.dt, settings.updates_per_second
    return Options(
        capacity=steps_in(settings.buffer_time, dt),
        capacity_name="buffer_time's capacity",
        first_update=1 / dt + 1e-9,  # one second
        tau=min(1.0, 1 / (settings.target_time * rate)),
        layer_norm=True,
        first_temperature=0.1,
        output_scale=0.1,
        cycles_per_update=1 / (rate * dt),
        updates_at_once=8 if settings.mode == "realtime" else inf,
        policy_every=2,
        n_step=max(1, round(settings.n_step_time / dt)),
        noise_correlation=exp(-dt / settings.noise_time) if settings.noise_time else 0.0,
        scales_rewards=True,
        weights_kept=1 - settings.learning_rate * settings.weight_decay,
        imitation=settings.imitation if settings.imitation_time else 0.0,
        imitation_time=settings.imitation_time or inf,
        policy_draw=1,
        extrapolates=settings.extrapolate,
    )


class SAC(Learner):
    """An off-policy learner with twin critics, a squashed Gaussian policy and a replay buffer."""

    settings: SACSettings | FastSACSettings
    policy: SquashedPolicy
    actor: SquashedActor
    has_compiled_update = True
    on_policy, stores_raw = False, True

    def __init__(self, settings: SACSettings | FastSACSettings, spec: Spec) -> None:
        super().__init__(settings, spec)
        require_activation_memory(settings.minibatch_size, settings.hidden_sizes)
        self.options = options = options_of(settings)
        self.buffer = Replay(options.capacity, options.capacity_name, spec)
        self.prior: Replay | None = None
        self.buffer_bytes, self.cycles_per_update = self.buffer.bytes, options.cycles_per_update

        observations = spec.observation_size + FEATURES * len(spec.images)
        actions, self.compiled = spec.action_size, self.compiled and not spec.images
        network = relu_network((observations, *settings.hidden_sizes, 2 * actions), heads=2)
        network.linears[-1].weight.data *= options.output_scale
        critic_sizes = (observations + actions, *settings.hidden_sizes, 1)
        self.policy = SquashedPolicy(network)
        self.critics = (NormalizedCritics if options.layer_norm else TwinCritics)(critic_sizes)
        self.targets = deepcopy(self.critics)
        self.log_temperature = nn.Parameter(torch.full((1,), log(options.first_temperature)))
        self.target_entropy = -float(actions)

        learned = self.policy.parameters(), self.critics.parameters(), [self.log_temperature]
        adams = [Adam(parameters, settings.learning_rate, self.device) for parameters in learned]
        self.policy_adam, self.critic_adam, self.temperature_adam = adams
        self.target_weights = FlatWeights(self.targets.parameters(), self.device)
        self.parts = {
            "policy": self.policy_adam,
            "critics": self.critic_adam,
            "temperature": self.temperature_adam,
            "targets": self.target_weights,
            "buffer": self.buffer,
        }
        self._vision = Vision(spec, settings.learning_rate, self.device) if spec.images else None
        if self._vision:
            self.policy.encoders, self.parts["encoders"] = self._vision.encoders, self._vision.adam
        self._guess = Extrapolation(self.device, self.compiled) if options.extrapolates else None
        self.parts |= {"extrapolation": self._guess} if self._guess else {}
        self._kernels: ModuleType = sac_layer_norm if options.layer_norm else sac
        self._arrays: list[Any] = [np.array(network.sizes), np.array(critic_sizes)]
        self._arrays += [adam.arrays() for adam in adams] if self.compiled else []

        has_a_start = settings.init_from or settings.prior_data
        self.actor.warmup = 0 if has_a_start else to_ns(settings.warmup_time)
        self.actor.correlation = options.noise_correlation
        self._updates_due = 0
        self._policy_metrics: Any = np.zeros(3)

    def store(self, transition: Transition) -> None:
        self.buffer.store(transition, self.actor.to_unit(transition.action.values))
        cycles = self.buffer.added
        if self.prior or cycles > self.options.first_update:
            before, now = (
                int(count / self.cycles_per_update + 1e-6) for count in (cycles - 1, cycles)
            )
            self._updates_due += now - before

    def take_prior(self, cycles: PriorData) -> None:
        """Store prior data, which from now on makes up `prior_share` of each mini-batch."""
        self.prior = Replay(len(cycles.reward), "prior_data", self.spec)
        self.prior.fill(cycles._replace(action=self.actor.to_unit(cycles.action)))
        if self.normalizer:
            self.normalizer.add_prior(cycles)
            self.normalizer.refresh()
            self._refresh_actor()

    def frame_stores(self) -> dict[str, FrameStore]:
        replays = {"buffer": self.buffer, "prior": self.prior}
        return {
            name: replay.frames
            for name, replay in replays.items()
            if replay is not None and replay.frames
        }

    def is_due(self) -> bool:
        return self._updates_due > 0

    def update(self) -> Metrics:
        """Make the updates that are due, up to `updates_at_once`."""
        options = self.options
        count = int(min(self._updates_due, options.updates_at_once))
        self._updates_due -= count
        seconds = self.buffer.added * self.settings.dt
        imitation = options.imitation * exp(-seconds / options.imitation_time)
        reward_scale = (
            self.normalizer.reward_scale if self.normalizer and options.scales_rewards else 1
        )
        if self._guess:
            self._guess.refresh()
        for update in range(self.updates, self.updates + count):
            batch = self._sample(np.float32(reward_scale))
            noise = self.random.standard_normal((2, *batch.actions.shape), np.float32)
            draws = noise[1 - options.policy_draw], noise[options.policy_draw]
            steps = self._compiled_steps if self.compiled else self._torch_steps
            batch = self._guess.shaped(batch) if self._guess else batch
            errors = steps(batch, *draws, imitation, update % options.policy_every == 0)
            if self._guess:
                self._guess.learn(batch, errors)
        self.updates += count - 1  # `update_if_due` counts the last one
        # Read the figures only now, since that makes the host wait for a GPU.
        critic_loss = float((errors * errors).mean(1).sum())
        metrics = dict(zip(METRICS, [critic_loss, *self._policy_metrics.tolist()], strict=True))
        return metrics | ({"extrapolation": self._guess.weights.item()} if self._guess else {})

    def _sample(self, reward_scale: np.float32) -> Spans:
        """Return a mini-batch. For the torch update, all but its frames are on the device."""
        size, cycles = self.settings.minibatch_size, self.options.n_step
        skips = bool(self._guess and self._guess.skips_firsts)
        if self.prior:
            share = min(max(round(self.settings.prior_share * size), 1), size - 1)
            prior = self.prior.sample(self.random, share, cycles, skips)
            own = self.buffer.sample(self.random, size - share, cycles, skips)
            batch = Spans._make(map(np.concatenate, zip(own, prior, strict=True)))
        else:
            batch = self.buffer.sample(self.random, size, cycles, skips)
        batch = batch._replace(
            observations=self.normalized(batch.observations),
            rewards=batch.rewards * reward_scale,
            next_observations=self.normalized(batch.next_observations),
            extrapolated=batch.extrapolated * reward_scale,
            next_extrapolated=batch.next_extrapolated * reward_scale,
        )
        return batch if self.compiled else Spans._make([*map(self.tensor, batch[:-2]), *batch[-2:]])

    def _compiled_steps(
        self, batch: Spans, noise: Floats, policy_noise: Floats, imitation: float, with_policy: bool
    ) -> Any:
        """Make the update of `_torch_steps` with the compiled kernels."""
        tau, kept = self.options.tau, self.options.weights_kept
        targets = self.target_weights.weights.numpy()
        errors = self._kernels.critic_step(*batch[:5], noise, *self._arrays, targets, tau, kept)
        if with_policy:
            given = batch.observations, batch.actions, batch.shown * np.float32(imitation)
            self._policy_metrics = self._kernels.policy_step(
                *given, policy_noise, *self._arrays, self.target_entropy, kept
            )
        return errors

    def _torch_steps(
        self, batch: Any, noise: Floats, policy_noise: Floats, imitation: float, with_policy: bool
    ) -> Any:
        """Update the critics, any encoders, and the policy if due. Return the critics' errors."""
        inputs, next_inputs = batch.observations, batch.next_observations
        if vision := self._vision:
            with torch.no_grad():
                next_features = vision.features(batch.next_frames, self.random)
            features = vision.features(batch.frames, self.random)
            next_inputs = torch.cat([next_inputs, next_features], 1)
            # Both steps add their gradients here, and the encoders then get the sum.
            inputs = torch.cat([inputs, features.detach()], 1).requires_grad_()
        errors = self._step_critics(batch, inputs, next_inputs, noise)
        if with_policy:
            self._policy_metrics = self._step_policy(batch, inputs, policy_noise, imitation)
        if vision and inputs.grad is not None:
            vision.learn(features, inputs.grad[:, self.spec.observation_size :])
        return errors

    def _step_critics(
        self, batch: Any, inputs: Tensor, next_inputs: Tensor, noise: Floats
    ) -> Tensor:
        """Update both critics and their targets, and return a row of errors for each critic."""
        with torch.no_grad():
            next_actions, log_probs = self.policy.sample(next_inputs, self.tensor(noise))
            value = self.targets(next_inputs, next_actions).amin(0)
            target = batch.rewards + batch.discounts * (
                value - self.log_temperature.exp() * log_probs
            )
        errors = self.critics(inputs, batch.actions) - target
        self.critic_adam.minimise(
            errors.square().mean(1).sum(), also=[inputs] * inputs.requires_grad
        )
        self.critic_adam.weights *= self.options.weights_kept
        self.target_weights.weights.lerp_(self.critic_adam.weights, self.options.tau)
        return errors.detach()

    def _step_policy(self, batch: Any, inputs: Tensor, noise: Floats, imitation: float) -> Tensor:
        """Update the policy and the temperature. Return the loss, entropy and temperature."""
        fixed, temperature = inputs.detach(), self.log_temperature.detach().exp()
        actions, log_probs = self.policy.sample(fixed, self.tensor(noise))
        total = loss = (temperature * log_probs - self.critics(fixed, actions).amin(0)).mean()
        if imitation:
            means = self.policy.network(inputs).chunk(2, -1)[0].tanh()
            distances = (means - batch.actions).square().sum(-1)
            total = loss + (imitation * batch.shown * distances).mean()
        self.policy_adam.minimise(total, also=[inputs] * inputs.requires_grad)
        self.policy_adam.weights *= self.options.weights_kept
        entropy = -log_probs.detach().mean()
        self.temperature_adam.minimise(self.log_temperature[0] * (entropy - self.target_entropy))
        return torch.stack([loss, entropy, temperature[0]]).detach()

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | ({"prior": self.prior.state_dict()} if self.prior else {})

    def load_state_dict(self, state: dict[str, Any], without: str = "") -> None:
        super().load_state_dict(state, without)
        if "prior" in state:
            self.prior = Replay(state["prior"]["added"], "prior_data", self.spec)
            self.prior.load_state_dict(state["prior"])
