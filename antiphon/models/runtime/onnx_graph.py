"""Writing an ONNX graph as ordinary calls."""

from typing import Any

from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

MICROSOFT = "com.microsoft"


class Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self) -> None:
        self._graph = helper.make_graph([], "antiphon", [], [])

    def input(self, name: str, kind: int = TensorProto.FLOAT) -> str:
        self._graph.input.append(helper.make_tensor_value_info(name, kind, None))
        return name

    def finish(self, outputs: list[str]) -> bytes:
        self._graph.output.extend(helper.make_tensor_value_info(o, TensorProto.FLOAT, None) for o in outputs)
        operators = [helper.make_opsetid("", 20), helper.make_opsetid(MICROSOFT, 1)]
        model = helper.make_model(self._graph, opset_imports=operators, ir_version=9)
        return bytes(model.SerializeToString())

    def constant(self, value: NDArray[Any]) -> str:
        self._graph.initializer.append(numpy_helper.from_array(value, f"c{len(self._graph.initializer)}"))
        return str(self._graph.initializer[-1].name)

    def node(self, kind: str, inputs: tuple[str, ...], outputs: int, **attributes: Any) -> list[str]:
        names = [f"n{len(self._graph.node)}.{index}" for index in range(outputs)]
        self._graph.node.append(helper.make_node(kind, inputs, names, **attributes))
        return names

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        return self.node(kind, inputs, 1, **attributes)[0]

    def split(self, x: str, parts: int) -> list[str]:
        return self.node("Split", (x,), parts, axis=-1, num_outputs=parts)
