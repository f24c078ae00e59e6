"""Export a policy as an ONNX file, and run such a file without torch."""

import json
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dt_rl_agent.fit import require_fit
from dt_rl_agent.policies.actors import Actor, SquashedActor
from dt_rl_agent.policies.layers import MAX_NORMALIZED, OPERATIONS, parameters_of
from dt_rl_core import __version__
from dt_rl_core.errors import InputError, require_extra
from dt_rl_core.files import replacing, user_path
from dt_rl_core.log import logger
from dt_rl_core.migrate import migrate_onnx_metadata
from dt_rl_core.records import BOUNDS, Floats, Spec
from dt_rl_core.settings.fields import as_text, same_value
from dt_rl_core.settings.stored import stored_speed_limit

POLICY_FILE = "policy.onnx"
FORMAT = 3
INPUT, OUTPUT = "observation", "action"
# The run's settings that the file's metadata holds, beside the bounds and the robot.
CARRIED = (
    "task",
    "task_args",
    "dt",
    "env_period",
    "ur_type",
    "robot_file",
    "algorithm",
    "history",
    "contact_limits",
)
FLOATS = {"tensor(float)": np.float32, "tensor(double)": np.float64}
MAX_BYTES = 256 * 2**20
OPSET, IR_VERSION = 13, 7  # old enough for the runtimes on robots
NEWER = {"LayerNormalization": (17, 8)}  # operators that need a newer (opset, IR version)


def write_policy(
    path: Path, actor: Actor, spec: Spec, settings: dict[str, str], task_settings: dict[str, Any]
) -> None:
    """Write `actor.deterministic` as an ONNX file, with the training setup as metadata."""
    from onnx import TensorProto, helper, numpy_helper

    chain = _operators(actor)
    nodes, constants, given = [], [], INPUT
    for index, (operator, operands) in enumerate(chain, 1):
        result = OUTPUT if index == len(chain) else f"{operator}_{index}"
        names = [f"{result}_{place}" for place in range(len(operands))]
        constants += list(map(numpy_helper.from_array, operands, names))
        nodes.append(helper.make_node(operator, [given, *names], [result]))
        given = result
    inputs, outputs = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["N", size])]
        for name, size in ((INPUT, actor.observation_size), (OUTPUT, actor.action_size))
    )
    opset, ir_version = max(NEWER.get(operator, (OPSET, IR_VERSION)) for operator, _ in chain)
    model = helper.make_model(
        helper.make_graph(nodes, "policy", inputs, outputs, constants),
        opset_imports=[helper.make_opsetid("", opset)],
        ir_version=ir_version,
        producer_name="dt_rl",
        producer_version=__version__,
    )
    data = {**spec.bounds(), "robot": spec.robot, "task_settings": task_settings, "format": FORMAT}
    data |= {f"{kind}_names": names for kind, names in spec.names.items()}
    helper.set_model_props(model, settings | {k: json.dumps(v) for k, v in data.items()})
    with replacing(path) as file:
        file.write(model.SerializeToString())


def _operators(actor: Actor) -> list[tuple[str, list[np.ndarray]]]:
    """Return the actor as a chain of ONNX operators, each with its constant operands."""
    (low, high), parameters = actor.bounds, parameters_of(actor.layers, actor.weights)
    chain: list[tuple[str, list[np.ndarray]]] = []
    for layer, arrays in zip(actor.layers, parameters, strict=True):
        if layer.kind == "Normalize":
            limit = np.array([MAX_NORMALIZED])
            chain += [("Sub", arrays[:1]), ("Mul", arrays[1:]), ("Max", [-limit]), ("Min", [limit])]
        else:
            chain.append((OPERATIONS[layer.kind].onnx, [array.T for array in arrays]))
    if isinstance(actor, SquashedActor):
        means = [np.array([bound]) for bound in (0, len(low), 1)]  # start, end, axis
        chain += [("Slice", means), ("Tanh", [])]
    if actor.scales:
        chain += [("Mul", [actor.reach]), ("Add", [actor.middle])]
    return [*chain, ("Max", [low]), ("Min", [high])]


def _missing_weights(path: Path) -> Path | None:
    """Return the path of an external weights file that the model needs but is missing, or None."""
    with suppress(Exception):  # the model itself is damaged
        import onnx

        for tensor in onnx.load(path, load_external_data=False).graph.initializer:
            for entry in tensor.external_data:
                if entry.key == "location" and not (path.parent / entry.value).exists():
                    return path.parent / entry.value
    return None


class ExportedPolicy:
    """An ONNX policy run by onnxruntime: from `write_policy`, or any model with one float input."""

    def __init__(self, name: str) -> None:
        """Load the policy. `name` is the ONNX file, or the run folder that contains it."""
        require_extra("an exported policy", "export", "onnxruntime")
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # otherwise onnxruntime sends telemetry
        import onnxruntime

        path = user_path(name)
        self.path = path = path / POLICY_FILE if path.is_dir() else path
        if not path.is_file():
            raise InputError(f"there is no file {path}; write it with `dt-rl export RUN`")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES // 2**20} MiB")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # idle worker threads would spin and delay the timer
        options.log_severity_level = 4  # silence onnxruntime; errors are reported below
        try:
            self._session = onnxruntime.InferenceSession(
                str(path), options, providers=["CPUExecutionProvider"]
            )
            metadata = self._session.get_modelmeta().custom_metadata_map
            self.is_ours = "format" in metadata and "env_period" in metadata
            self.settings: dict[str, str] = {}
            self.task_settings: dict[str, Any] = {}
            if self.is_ours:
                self._read(metadata)
        except InputError:
            raise
        except Exception:  # onnxruntime's errors have no common base
            if missing := _missing_weights(path):
                raise InputError(
                    f"{path} keeps its weights in {missing}, which is missing; copy that beside it"
                ) from None
            raise InputError(f"{path} is damaged, or is no ONNX file") from None
        inputs, (output, *others) = self._session.get_inputs(), self._session.get_outputs()
        if (
            len(inputs) != 1
            or not {inputs[0].type, output.type} <= FLOATS.keys()
            or not inputs[0].shape
        ):
            found = ", ".join(f"{tensor.name} {tensor.type}" for tensor in (*inputs, output))
            raise InputError(f"{path} needs one float input and a float output, and has {found}")
        if others:
            logger.info(
                f"note: {path} has several outputs; the first, {output.name}, is the action"
            )
        self._input, self._outputs = inputs[0], [output.name]

    def _read(self, metadata: dict[str, str]) -> None:
        if int(metadata["format"]) > FORMAT:
            raise InputError(
                f"{self.path} has the newer format {metadata['format']}; upgrade dt_rl"
            )
        metadata = migrate_onnx_metadata(metadata, lambda: stored_speed_limit(self.path.parent))
        self.settings = {name: metadata[name] for name in CARRIED}
        self.speed_limit = float(metadata["speed_limit"])
        self.task_settings = dict(json.loads(metadata["task_settings"]))
        bounds = {name: json.loads(metadata[name]) for name in BOUNDS}
        robot = json.loads(metadata["robot"])
        names = {kind: metadata.get(f"{kind}_names") for kind in (INPUT, OUTPUT)}
        self._spec = replace(
            Spec.from_bounds(bounds, self.settings, robot),
            names={kind: json.loads(text) for kind, text in names.items() if text},
        )

    @property
    def robot(self) -> dict:
        """The values of the robot file that the policy was trained with; empty if unknown."""
        return self._spec.robot if self.is_ours else {}

    def act(self, observation: Floats) -> Floats:
        """Return the action for one observation."""
        shape = (1,) * (len(self._input.shape) - 1) + (-1,)
        given = observation.reshape(shape).astype(FLOATS[self._input.type], copy=False)
        action = self._session.run(self._outputs, {self._input.name: given})[0]
        return action.astype(np.float32, copy=False).ravel()

    def refuse_other_settings(self, settings: dict) -> None:
        """Raise an InputError if the task, δt or history differs from training.

        A policy that was trained with a robot file must be given one too, so that it has limits.
        """
        if not self.is_ours:
            for name in {"task", "dt"} - settings.keys():
                raise InputError(
                    f"{self.path} is not dt_rl's, and does not say its {name}; give task:= and dt:="
                )
            return
        for name, way_out in (
            ("task", ""),
            ("history", ""),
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
        """Raise an InputError if the env is incompatible with this policy; log lesser changes."""
        self.refuse_other_settings(spec.settings)
        if self.is_ours:
            require_fit(self._spec, spec, self.path)
        if mismatch := self._tried_on(spec):
            raise InputError(f"{self.path} does not fit the task: {mismatch}")
        if not self.is_ours:
            return
        for name in ("task_args", "ur_type"):
            if (env_value := spec.settings.get(name, "")) != self.settings[name]:
                logger.info(
                    f"note: the env has {name} {env_value!r}; training had {self.settings[name]!r}"
                )
        if (limit := spec.settings.get("speed_limit", 1.0)) > self.speed_limit:
            logger.warning(
                f"warning: the env has speed_limit {limit:g}; training had {self.speed_limit:g}"
            )
        checkpoint = self.path.with_name("checkpoint.pt")
        if checkpoint.exists() and checkpoint.stat().st_mtime > self.path.stat().st_mtime:
            logger.info(
                f"note: the run has been trained since {self.path} was written; export it again"
            )

    def _tried_on(self, spec: Spec) -> str:
        """Run the policy once, and describe how its shapes differ from the task's, or return "".

        This also warms up onnxruntime, whose first call is slow.
        """
        try:
            action = self.act(np.zeros(spec.observation_size, np.float32))
        except Exception:
            return f"its input is {self._input.shape}, not {spec.observation_size} observations"
        if len(action) != spec.action_size:
            return f"it gives {len(action)} actions, not {spec.action_size}"
        return ""
