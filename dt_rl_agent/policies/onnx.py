"""An exported policy, run with no torch."""

import json
import os

from dt_rl_core.errors import InputError, require_extra
from dt_rl_core.files import user_path
from dt_rl_core.process import say
from dt_rl_core.records import BOUNDS, Floats, Spec
from dt_rl_core.settings.fields import as_text, same_value
from dt_rl_core.settings.robot_file import require_same_meaning, robot_of_format_1

POLICY_FILE = "policy.onnx"
FORMAT = 2
INPUT, OUTPUT = "observation", "action"
# The run's settings that the file's metadata holds, beside the bounds and the robot.
CARRIED = ("task", "task_args", "dt", "env_period", "ur_type", "robot_file", "algorithm")
MAX_BYTES = 256 * 2**20


class ExportedPolicy:
    def __init__(self, name: str) -> None:
        """`name` is the file, or the run folder that holds it."""
        require_extra("an exported policy", "export", "onnxruntime")
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports to its maker
        import onnxruntime

        path = user_path(name)
        self.path = path = path / POLICY_FILE if path.is_dir() else path
        if not path.is_file():
            raise InputError(f"there is no file {path}; write it with `dt-rl export RUN`")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES // 2**20} MiB")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # its idle threads would spin, and make the timer late
        try:
            self._session = onnxruntime.InferenceSession(
                path.read_bytes(), options, providers=["CPUExecutionProvider"]
            )
            metadata = self._session.get_modelmeta().custom_metadata_map
            if int(metadata["format"]) > FORMAT:
                raise InputError(f"{path} has the newer format {metadata['format']}; upgrade dt_rl")
            self.settings = {name: metadata[name] for name in CARRIED}
            bounds = {name: json.loads(metadata[name]) for name in BOUNDS}
            old = int(metadata["format"]) == 1
            robot = robot_of_format_1(self.settings) if old else json.loads(metadata["robot"])
            self._spec = Spec.from_bounds(bounds, self.settings, robot)
            self.act(self._spec.observation_low.clip(0, 0))  # the first call is the slow one
        except InputError:
            raise
        except Exception:  # onnxruntime's errors have no common base
            raise InputError(f"{path} is damaged, or was not written by `dt-rl export`") from None

    @property
    def robot(self) -> dict:
        """The values of the robot file that it was trained with; empty if that is unknown."""
        return self._spec.robot

    def act(self, observation: Floats) -> Floats:
        return self._session.run(None, {INPUT: observation[None]})[0][0]

    def refuse_other_settings(self, settings: dict) -> None:
        for name, way_out in (
            ("task", ""),
            ("dt", ", or train on at that δt with init_from:=RUN"),
        ):
            if name in settings and not same_value(settings[name], self.settings[name]):
                raise InputError(
                    f"{self.path} was trained with {name} {self.settings[name]}, not "
                    f"{as_text(settings[name])}; use {name}:={self.settings[name]}{way_out}"
                )
        if self.settings["robot_file"] and not settings.get("robot_file"):
            raise InputError(
                f"{self.path} was trained within the limits of {self.settings['robot_file']}; "
                "give that, or another, as robot_file:=PATH"
            )

    def refuse_another_env(self, spec: Spec) -> None:
        self.refuse_other_settings(spec.settings)
        if mismatch := spec.mismatch(self._spec):
            raise InputError(f"{self.path} does not fit the env node's task: {mismatch}")
        require_same_meaning(self._spec.robot, spec.robot, self.path)
        for name in ("task_args", "ur_type"):
            if (theirs := spec.settings.get(name, "")) != self.settings[name]:
                say(f"note: the env has {name} {theirs!r}; training had {self.settings[name]!r}")
        checkpoint = self.path.with_name("checkpoint.pt")
        if checkpoint.exists() and checkpoint.stat().st_mtime > self.path.stat().st_mtime:
            say(f"note: the run has been trained since {self.path} was written; export it again")
