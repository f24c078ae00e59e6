"""Fit a joint's model to its recorded commands and positions.

The model is simulated from the commands alone, as `Servo` does, and least squares minimises its
error. Each window of two seconds has its own offset, since a joint under velocity control drifts.
"""

from itertools import accumulate
from math import exp
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.signal import lfilter

from dt_rl_agent.run.motion import Motion
from dt_rl_env.robots.model import RANGES, JointModel

FITTED = ("delay", "lag", "gain", "play")
IDEAL = (0.0, 0.0, 1.0, 0.0)
FIRST_DELAYS = (0.01, 0.1, 0.3)  # seconds; the search starts from each, to avoid a local minimum
WINDOW = 2.0  # seconds
SETTLING = 1.0  # seconds at the start of a stretch, which still show earlier commands
HELD_OUT = 1 / 3  # the share of the motion, at its end, that the fit does not see
MIN_TIME = 5.0  # seconds of motion
GAP = 0.1  # seconds; a longer gap between two ticks begins a new stretch
JUMP = 0.05  # rad or m; so does a jump this much larger than the commanded speeds explain
MIN_MOTION = 0.001  # rad or m, as a standard deviation within the windows
OUTLIER = 0.002  # rad or m; a larger error, as after a stall of the computer, counts less
BLOCKED = 0.05  # a joint that makes less than this share of the ideal motion does not follow


class JointFit(NamedTuple):
    """A joint's fitted model, and how it does on the held-out motion. Errors are RMS values."""

    model: JointModel
    error: float
    ideal_error: float
    unexplained: float  # the error beyond the noise, as a share of the motion
    curves: np.ndarray  # rows of held-out times, and measured, modelled and ideal positions


class Recording:
    """A motion, cut into stretches without a gap or a jump, and those into windows."""

    def __init__(self, motion: Motion) -> None:
        times, positions, commands, _ = self._motion = motion
        steps = np.diff(times)
        self._period = float(np.median(steps))
        explained = RANGES["gain"][1] * GAP * np.abs(commands).max()
        jumps = np.abs(np.diff(positions, axis=0)).max(1) > JUMP + explained
        cuts = [0, *np.flatnonzero((steps <= 0) | (steps > GAP) | jumps) + 1, len(times)]
        self._stretches = list(map(slice, cuts, cuts[1:]))
        since = np.concatenate([times[part] - times[part.start] for part in self._stretches])
        is_new = (np.diff((since - SETTLING) // WINDOW, prepend=-1) != 0) | (since == 0)
        self._windows = np.cumsum(is_new)
        self._used = since >= SETTLING
        moving = np.cumsum(self._used & commands.any(1))
        self.seconds = float(moving[-1] * self._period)
        is_late = (
            self._windows > self._windows[np.searchsorted(moving, (1 - HELD_OUT) * moving[-1])]
        )
        self._held_out, self._seen = self._used & is_late, self._used & ~is_late

    def fit(self, joint: int, home: float, stated: JointModel) -> JointFit | None:
        """Fit a joint, or return None if it was hardly commanded to move."""
        positions, setpoints = self._motion.positions[:, joint], self._motion.setpoints
        ideal = self._simulate(joint, *IDEAL)
        parts = self._seen, self._held_out
        if not all(part.any() and _rms(self._centred(ideal)[part]) > MIN_MOTION for part in parts):
            return None

        def errors(values: np.ndarray) -> np.ndarray:
            return self._centred(positions - self._simulate(joint, *values))[self._seen]

        bounds = np.transpose([RANGES[name] for name in FITTED])
        options = {"bounds": bounds, "x_scale": [0.05, 0.05, 0.3, 0.01], "f_scale": OUTLIER}
        searches = (
            least_squares(errors, [delay, 0.05, 1.0, 0.001], loss="soft_l1", **options)
            for delay in FIRST_DELAYS
        )
        delay, lag, gain, play = min(searches, key=lambda search: search.cost).x.tolist()
        modelled = self._simulate(joint, delay, lag, gain, play)
        noise, sag = _noise(positions, modelled), stated.sag
        if setpoints.size:
            sag = float(np.median((modelled + (1 - gain) * home - positions)[self._used]))
        held = self._held_out
        error, ideal_error, motion, asked = (
            _rms(self._centred(values)[held])
            for values in (positions - modelled, positions - ideal, modelled, ideal)
        )
        curves = [positions, *(positions - self._centred(positions - x) for x in (modelled, ideal))]
        return JointFit(
            JointModel(delay, lag, gain, noise, sag, play),
            error,
            ideal_error,
            max(error**2 - noise**2, 0) ** 0.5 / motion if motion > BLOCKED * asked else 1.0,
            np.array([self._motion.times, *curves])[:, held],
        )

    def _simulate(
        self, joint: int, delay: float, lag: float, gain: float, play: float
    ) -> np.ndarray:
        """Return the joint's position at each tick, up to an offset."""
        period, parts = self._period, []
        for stretch in self._stretches:
            times, _, commands, setpoints = (column[stretch] for column in self._motion)
            # A command holds until the next tick, and a setpoint is the target for that tick.
            if setpoints.size:
                inputs = np.r_[setpoints[0, joint], setpoints[:-1, joint]]
            else:
                inputs = np.r_[0, np.cumsum(commands[:-1, joint] * np.diff(times))]
            grid = np.arange(times[0], times[-1] + period, period)
            lagged = _lagged(np.interp(grid, times, inputs), lag / period)
            parts.append(_with_play(gain * np.interp(times - delay, grid, lagged), play))
        return np.concatenate(parts)

    def _centred(self, values: np.ndarray) -> np.ndarray:
        counts = np.maximum(np.bincount(self._windows), 1)
        return values - (np.bincount(self._windows, values) / counts)[self._windows]


def _noise(positions: np.ndarray, modelled: np.ndarray) -> float:
    """Return the position noise, from second differences of the error while the joint is slow."""
    is_new = np.diff(positions, prepend=np.inf) != 0  # a tick may repeat the last joint state
    if is_new.sum() < 3:
        return 0.0
    bends, speeds = (
        np.diff((positions - modelled)[is_new], 2),
        np.abs(np.diff(modelled[is_new]))[1:],
    )
    usual = np.median(np.abs(bends)[speeds <= np.quantile(speeds, 0.2)])
    return float(usual / 1.652)  # the median of |a − 2b + c|, for standard normal a, b and c


def _lagged(inputs: np.ndarray, lag: float) -> np.ndarray:
    """Apply a first-order lag of `lag` samples, to an input that is linear between its samples."""
    decay = exp(-1 / lag) if lag else 0.0
    behind = lag * (1 - decay)
    return inputs[0] + lfilter([1 - behind, behind - decay], [1, -decay], inputs - inputs[0])


def _with_play(motor: np.ndarray, play: float) -> np.ndarray:
    slack = play / 2
    return np.fromiter(
        accumulate(motor.tolist(), lambda at, to: min(max(at, to - slack), to + slack)), float
    )


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))
