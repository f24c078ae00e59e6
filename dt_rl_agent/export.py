"""`dt-rl export`: a run's deterministic policy as ONNX. It loads no task."""

import json
from pathlib import Path

import numpy as np
from onnx import GraphProto, TensorProto, helper, numpy_helper

from dt_rl_agent.policies.actors import Actor, SquashedActor, layer_views
from dt_rl_agent.policies.onnx import CARRIED, FORMAT, INPUT, OUTPUT, POLICY_FILE
from dt_rl_agent.run.policy import load_actor, load_run
from dt_rl_core import __version__
from dt_rl_core.files import replacing

OPSET, IR_VERSION = 13, 7  # old enough for the runtimes on robots


def export(folder: Path) -> Path:
    settings, checkpoint = load_run(folder)
    model = helper.make_model(
        _graph(load_actor(settings, checkpoint)),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="dt_rl",
        producer_version=__version__,
    )
    carried = {name: str(getattr(settings, name)) for name in CARRIED}
    bounds = {name: json.dumps(values) for name, values in checkpoint.spec.bounds().items()}
    robot = {"robot": json.dumps(checkpoint.spec.robot)}
    helper.set_model_props(model, {"format": str(FORMAT)} | carried | bounds | robot)
    with replacing(folder / POLICY_FILE) as file:
        file.write(model.SerializeToString())
    return folder / POLICY_FILE


def _graph(actor: Actor) -> GraphProto:
    """`Actor.deterministic`, as a chain of operators, each with its constant operands."""
    squashed, (low, high) = isinstance(actor, SquashedActor), actor.bounds
    *hidden, (matrix, biases) = layer_views(actor.weights, actor.sizes)
    chain: list[tuple[str, list[np.ndarray]]] = []
    for weights, offsets in hidden:
        chain += [("Gemm", [weights.T, offsets]), ("Relu" if squashed else "Tanh", [])]
    chain.append(("Gemm", [matrix[: len(low)].T, biases[: len(low)]]))  # the means come first
    if squashed:
        chain += [("Tanh", []), ("Mul", [(high - low) / 2]), ("Add", [(high + low) / 2])]
    chain += [("Max", [low]), ("Min", [high])]

    nodes, constants, given = [], [], INPUT
    for index, (operator, operands) in enumerate(chain, 1):
        result = OUTPUT if index == len(chain) else f"{operator}_{index}"
        names = [f"{result}_{place}" for place in range(len(operands))]
        constants += list(map(numpy_helper.from_array, operands, names))
        nodes.append(helper.make_node(operator, [given, *names], [result]))
        given = result
    ends = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["N", size])]
        for name, size in ((INPUT, actor.sizes[0]), (OUTPUT, len(low)))
    )
    return helper.make_graph(nodes, "policy", next(ends), next(ends), constants)
