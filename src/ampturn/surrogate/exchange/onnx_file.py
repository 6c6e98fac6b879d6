"""A network as an ONNX graph, with its scaling and inverse PCA: raw inputs in, raw outputs out."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from ampturn.errors import InputError, require
from ampturn.files.atomic import atomic_write
from ampturn.files.kinds import NETWORK
from ampturn.surrogate.coding import InputCode, OutputCode
from ampturn.surrogate.model import Surrogate
from ampturn.surrogate.network import Network

OPSET, IR_VERSION = 17, 8
NETWORKS = ("ann", "dnn", "cnn")


def check_exportable(family: str) -> None:
    if family not in NETWORKS:
        raise InputError(
            f"Only a network exports to ONNX, not {family}. Use {', '.join(NETWORKS)}."
        )
    require("onnx", "learn")


def export_onnx(model: Surrogate, path: str | Path) -> None:
    """Write a graph from float32 `inputs` to float32 `outputs`. It does not check their range."""
    check_exportable(model.family)
    graph, (member,) = _Graph(), model.members
    assert isinstance(member.regressor, Network)
    x = _encode(graph, "inputs", member.input_code)
    x = _decode(graph, _network(graph, x, member.regressor), member.output_code)
    helper = graph.onnx.helper
    graph.nodes.append(helper.make_node("Identity", [x], ["outputs"]))
    widths = {"inputs": len(model.domain.low), "outputs": len(member.output_code.centre)}
    first, last = (
        helper.make_tensor_value_info(name, graph.onnx.TensorProto.FLOAT, ["samples", width])
        for name, width in widths.items()
    )
    proto = helper.make_model(
        helper.make_graph(graph.nodes, model.family, [first], [last], graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="ampturn",
    )
    summary = model.summary()
    helper.set_model_props(proto, {k: json.dumps(summary[k]) for k in ("input_range", "held_out")})
    with atomic_write(path, NETWORK) as draft:
        draft.write_bytes(proto.SerializeToString())


class _Graph:
    def __init__(self) -> None:
        self.onnx = require("onnx", "learn")
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, and name its result. An input is such a name, or an array."""
        names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        result = f"value{len(self.nodes)}"
        self.nodes.append(self.onnx.helper.make_node(operator, names, [result], **attributes))
        return result

    def _constant(self, values: Any) -> str:
        array, name = np.asarray(values), f"constant{len(self.constants)}"
        array = array.astype(np.int64 if array.dtype.kind == "i" else np.float32)
        self.constants.append(self.onnx.numpy_helper.from_array(array, name))
        return name


def _encode(graph: _Graph, x: str, code: InputCode) -> str:
    parts = [x]
    if len(code.squashed):
        parts.append(
            graph("Asinh", graph("Div", graph("Gather", x, code.squashed, axis=1), code.knee))
        )
    if len(code.logged):
        size = graph("Abs", graph("Gather", x, code.logged, axis=1))
        parts.append(graph("Log", graph("Max", size, code.floor)))
    x = graph("Concat", *parts, axis=1) if len(parts) > 1 else x
    return graph("Mul", graph("Sub", x, code.centre), code.gain)


def _network(graph: _Graph, x: str, network: Network) -> str:
    for k, slope in enumerate(network.slopes):
        weights, bias = network.weights[k], network.biases[k]
        convolves = 0 < k <= network.convolutions
        if convolves:  # ONNX wants (samples, channels, positions)
            x = graph("Unsqueeze", x, [1]) if k == 1 else x
            x, slope = graph("Conv", x, weights.reshape(2, -1, len(bias)).T, bias), slope[:, None]
        else:
            x = graph("Gemm", x, weights, bias)
        if network.activation == "elu":
            x = graph("Elu", x, alpha=float(slope.flat[0]))
        else:
            x = graph("Relu", x) if network.activation == "relu" else graph("PRelu", x, slope)
        x = graph("MaxPool", x, kernel_shape=[2]) if convolves else x
    if network.convolutions:
        x = graph("Flatten", graph("Transpose", x, perm=[0, 2, 1]))
    return graph("Gemm", x, network.weights[-1], network.biases[-1])


def _decode(graph: _Graph, x: str, code: OutputCode) -> str:
    if code.basis.ndim == 2:
        x = graph("Gemm", x, code.basis, code.centre)
    else:
        x = graph("Add", graph("Mul", x, code.basis), code.centre)
    if code.transform == "root":
        return graph("Mul", x, graph("Abs", x))
    return graph("Exp", x) if code.transform == "log" else x
