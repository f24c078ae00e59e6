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
from dt_rl_agent.policies.layers import (
    ENCODER,
    MAX_NORMALIZED,
    OPERATIONS,
    SHARPNESS,
    keypoint_grid,
    parameters_of,
)
from dt_rl_core import __version__
from dt_rl_core.errors import InputError, require_extra
from dt_rl_core.files import replacing, user_path
from dt_rl_core.log import logger
from dt_rl_core.migrate import migrate_onnx_metadata
from dt_rl_core.records import BOUNDS, Floats, Spec, split_frames
from dt_rl_core.settings.fields import as_text, same_value
from dt_rl_core.settings.stored import stored_speed_limit

POLICY_FILE = "policy.onnx"
FORMAT = 3
INPUT, OUTPUT = "observation", "action"
IMAGE = "image."  # the start of the name of an image's input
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
ONNX_FLOAT = 1  # TensorProto.FLOAT
MAX_BYTES = 256 * 2**20
OPSET, IR_VERSION = 13, 7  # old enough for the runtimes on robots
NEWER = {"LayerNormalization": (17, 8)}  # operators that need a newer (opset, IR version)


def write_policy(
    path: Path, actor: Actor, spec: Spec, settings: dict[str, str], task_settings: dict[str, Any]
) -> None:
    """Write `actor.deterministic` as an ONNX file, with the training setup as metadata."""
    from onnx import TensorProto, helper, numpy_helper

    graph = _Graph()
    _add_actor(graph, actor)
    nodes = [
        helper.make_node(kind, given, [result], **more) for kind, given, result, more in graph.nodes
    ]
    constants = [numpy_helper.from_array(array, name) for name, array in graph.constants.items()]
    inputs, outputs = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["N", size])]
        for name, size in ((INPUT, actor.observation_size), (OUTPUT, actor.action_size))
    )
    inputs += [
        helper.make_tensor_value_info(IMAGE + name, TensorProto.UINT8, ["N", *shape])
        for name, shape in spec.images.items()
    ]
    opset, ir_version = max(NEWER.get(node.op_type, (OPSET, IR_VERSION)) for node in nodes)
    model = helper.make_model(
        helper.make_graph(nodes, "policy", inputs, outputs, constants),
        opset_imports=[helper.make_opsetid("", opset)],
        ir_version=ir_version,
        producer_name="dt_rl",
        producer_version=__version__,
    )
    data = {**spec.bounds(), "robot": spec.robot, "task_settings": task_settings, "format": FORMAT}
    data |= {f"{kind}_names": names for kind, names in spec.names.items()}
    data |= {"images": spec.images} if spec.images else {}
    helper.set_model_props(model, settings | {k: json.dumps(v) for k, v in data.items()})
    with replacing(path) as file:
        file.write(model.SerializeToString())


class _Graph:
    """An ONNX graph as plain data."""

    def __init__(self) -> None:
        self.nodes: list[tuple[str, list[str], str, dict[str, Any]]] = []
        self.constants: dict[str, np.ndarray] = {}

    def add(self, operator: str, *operands: str | np.ndarray, result: str = "", **more: Any) -> str:
        """Add a node whose operands are named tensors or constants, and name its result."""
        result, names = result or f"{operator}_{len(self.nodes)}", []
        for place, operand in enumerate(operands):
            names.append(operand if isinstance(operand, str) else f"{result}_{place}")
            if not isinstance(operand, str):
                self.constants[names[-1]] = operand
        self.nodes.append((operator, names, result, more))
        return result


def _add_actor(graph: _Graph, actor: Actor) -> None:
    """Add the operators that compute the actor's deterministic action."""
    layers = list(zip(actor.layers, parameters_of(actor.layers, actor.weights), strict=True))
    (low, high), values = actor.bounds, INPUT
    if layers[0][0].kind == "Normalize":
        (shift, scale), limit = layers.pop(0)[1], np.array([MAX_NORMALIZED])
        for operator, operand in ("Sub", shift), ("Mul", scale), ("Max", -limit), ("Min", limit):
            values = graph.add(operator, values, operand) if len(shift) else values
    encoders = [arrays for layer, arrays in layers if layer.kind == ENCODER]
    features = [
        feature
        for (name, shape), arrays in zip(actor.images.items(), encoders, strict=True)
        for feature in _add_encoder(graph, IMAGE + name, shape, arrays)
    ]
    if features:
        values = graph.add("Concat", *[values] * bool(actor.observation_size), *features, axis=1)
    for layer, arrays in layers[: len(layers) - len(encoders)]:
        values = graph.add(OPERATIONS[layer.kind].onnx, values, *(array.T for array in arrays))
    if isinstance(actor, SquashedActor):
        means = [np.array([bound]) for bound in (0, len(low), 1)]  # start, end, axis
        values = graph.add("Tanh", graph.add("Slice", values, *means))
    if actor.scales:
        values = graph.add("Add", graph.add("Mul", values, actor.reach), actor.middle)
    graph.add("Min", graph.add("Max", values, low), high, result=OUTPUT)


def _add_encoder(graph: _Graph, image: str, shape: list[int], arrays: list[Floats]) -> list[str]:
    """Add the operators of `layers.encode`, and return the two parts of its features."""
    add, patch = graph.add, arrays[0].shape[-1]
    scale, one, sharpness = (np.array([value], np.float32) for value in (2 / 255, 1, SHARPNESS))
    pixels = add("Transpose", add("Cast", image, to=ONNX_FLOAT), perm=[0, 3, 1, 2])
    hidden = add(
        "Conv", add("Sub", add("Mul", pixels, scale), one), *arrays[:2], strides=[patch] * 2
    )
    maps = add("Reshape", add("Conv", add("Relu", hidden), *arrays[2:]), np.array([0, 0, -1]))
    weights = add("Softmax", add("Mul", maps, sharpness), axis=-1)
    grid = keypoint_grid(shape[0] // patch - 2, shape[1] // patch - 2)
    return [
        add("Flatten", add("MatMul", weights, grid)),
        add("ReduceMean", maps, axes=[2], keepdims=0),
    ]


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
            self._images: dict[str, list[int]] = {}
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
            len(inputs) != 1 + len(self._images)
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
        self._images = dict(json.loads(metadata["images"]))
        self._spec = replace(
            Spec.from_bounds(bounds, self.settings, robot),
            names={kind: json.loads(text) for kind, text in names.items() if text},
            images=self._images,
        )

    @property
    def robot(self) -> dict:
        """The values of the robot file that the policy was trained with; empty if unknown."""
        return self._spec.robot if self.is_ours else {}

    def act(self, observation: Floats, pixels: np.ndarray | None = None) -> Floats:
        """Return the action for one observation's values, and for its images if it has any."""
        shape = (1,) * (len(self._input.shape) - 1) + (len(observation),)
        given = {
            self._input.name: observation.reshape(shape).astype(
                FLOATS[self._input.type], copy=False
            )
        }
        if pixels is not None:
            images = split_frames(pixels[None], self._images)
            given |= {IMAGE + name: image for name, image in images.items()}
        action = self._session.run(self._outputs, given)[0]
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
        if spec.images and not self._images:
            return f"it takes no images, and the task observes {', '.join(spec.images)}"
        try:
            pixels = np.zeros(spec.frame_size, np.uint8) if spec.images else None
            action = self.act(np.zeros(spec.observation_size, np.float32), pixels)
        except Exception:
            return f"its input is {self._input.shape}, not {spec.observation_size} observations"
        if len(action) != spec.action_size:
            return f"it gives {len(action)} actions, not {spec.action_size}"
        return ""
