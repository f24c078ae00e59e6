"""Get the motion to fit: move the arm now, or read what a run recorded."""

import tempfile
from collections import defaultdict, deque
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from dt_rl.identify.sway import Sway
from dt_rl.launching.plan import private_namespace, with_env
from dt_rl.launching.supervisor import supervise
from dt_rl_agent.run.motion import KEPT, TICKS_FILE, Motion, read_motion
from dt_rl_agent.run.recordings import reading_bag, recordings_in
from dt_rl_core.errors import InputError
from dt_rl_core.migrate import RECORDED_STATES
from dt_rl_core.process import Stop
from dt_rl_core.records import RunStatus
from dt_rl_core.settings.stages import RunConfig
from dt_rl_env.loading import make_cycle


def move_arm(settings: RunConfig, stop: Stop) -> Motion | int:
    """Play the excitation, and return the motion, or else the exit status of a failure."""
    if settings.mode == "direct":
        with closing(make_cycle(settings)) as cycle:
            sway = Sway(cycle.spec)
            cycle.report_to(sway.reports.append, states=False)
            result = sway.run(cycle, stop)
        return sway.motion() if result.outcome is RunStatus.FINISHED else result.exit_status
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, TICKS_FILE)
        executables = [
            part._replace(arguments=[str(file), *part.arguments]) if part.leads else part
            for part in with_env(settings, private_namespace(), "identify")
        ]
        return supervise(executables, stop) or read_motion(file)


def recorded_motion(run: Path, rate: float) -> Motion:
    """Return the end of a run's motion, from its folder or else from its last recording."""
    if (run / TICKS_FILE).is_file():
        return read_motion(run / TICKS_FILE)
    if not (bags := recordings_in(run)):
        raise InputError(
            f"{run} holds no motion of its arm; a run keeps that in mode realtime, or with "
            "record:=true"
        )
    return _from_bag(bags[-1], round(KEPT * rate))


def _from_bag(path: Path, ticks: int) -> Motion:
    last: dict[bool, deque[Any]] = defaultdict(lambda: deque(maxlen=ticks))
    states: list[Any]
    commands: list[Any]
    with reading_bag(path, "identify", f"the bag {path}") as bag:
        wanted = [c for c in bag.connections if c.topic in (*RECORDED_STATES, "/commands")]
        for connection, _, data in bag.messages(wanted) if wanted else ():
            last[connection.topic == "/commands"].append((data, connection.msgtype))
        states, commands = ([bag.deserialize(*raw) for raw in last[k]] for k in (False, True))
    sent: dict[float, Any] = {_seconds(command): command for command in commands}
    states = sorted((state for state in states if _seconds(state) in sent), key=_seconds)
    return Motion(
        np.array(list(map(_seconds, states))),
        np.array([state.position for state in states]),
        np.array([sent[_seconds(state)].velocity for state in states]),
        np.array([sent[_seconds(state)].position for state in states]),
    )


def _seconds(message: Any) -> float:
    return message.header.stamp.sec + 1e-9 * message.header.stamp.nanosec
