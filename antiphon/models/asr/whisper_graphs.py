"""A CTranslate2 Whisper's weights, laid out as two onnxruntime graphs.

On a processor, CTranslate2 rearranges every weight matrix for every token that it writes.
onnxruntime does that once, on loading.
"""

import struct
from pathlib import Path
from typing import Any, BinaryIO

import ml_dtypes
import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from antiphon.models.runtime.onnx_graph import Graph

Weights = dict[str, NDArray[Any]]

HEAD_SIZE = 64  # in every size of Whisper
BLOCK = 128  # divides every width of Whisper
TYPES = (np.float32, np.int8, np.int16, np.int32, np.float16, ml_dtypes.bfloat16)


def read_weights(folder: Path) -> Weights:
    def numbers(file: BinaryIO, layout: str) -> tuple[int, ...]:
        return struct.unpack(f"<{layout}", file.read(struct.calcsize(f"<{layout}")))

    def string(file: BinaryIO) -> str:
        return file.read(*numbers(file, "H"))[:-1].decode()

    weights: Weights = {}
    with (folder / "model.bin").open("rb") as file:
        numbers(file, "I"), string(file)  # the format's version, and the kind of model
        for _ in range(numbers(file, "II")[1]):
            name, shape = string(file), numbers(file, "I" * numbers(file, "B")[0])
            kind, size = numbers(file, "BI")
            weights[name] = np.frombuffer(file.read(size), TYPES[kind]).reshape(shape)
        for _ in range(*numbers(file, "I")):
            alias, name = string(file), string(file)
            weights |= {alias + end: weights[name + end] for end in ("", "_scale") if name + end in weights}
    return weights


def as_floats(weights: Weights, name: str) -> NDArray[np.float32]:
    values = weights[name].astype(np.float32)
    if f"{name}_scale" in weights:
        values.T[...] /= weights[f"{name}_scale"]
    return values


def layers(weights: Weights, side: str) -> int:
    return sum(name.startswith(side) and name.endswith("ffn/linear_0/weight") for name in weights)


def write_graphs(folder: Path, target: Path) -> None:
    weights = read_weights(folder)
    (target / "encoder.onnx").write_bytes(encoder_graph(weights))
    (target / "decoder.onnx").write_bytes(decoder_graph(weights))
    (target / "probe.onnx").write_bytes(probe_graph())
    np.save(target / "embeddings.npy", as_floats(weights, "decoder/embeddings/weight"))
    positions = {
        side: as_floats(weights, f"{side}/position_encodings/encodings") for side in ("encoder", "decoder")
    }
    bands = weights["encoder/conv1/weight"].shape[1]
    np.savez(target / "tables.npz", frames=positions["encoder"], tokens=positions["decoder"], bands=bands)


def encoder_graph(weights: Weights) -> bytes:
    """From a spectrogram of any length to each decoder layer's keys and values for it."""
    graph = _Graph(weights)
    x = graph.input("spectrogram")
    for conv, stride in ("encoder/conv1", 1), ("encoder/conv2", 2):
        parameters = graph.weight(f"{conv}/weight"), graph.weight(f"{conv}/bias")
        x = graph.op("Gelu", graph.op("Conv", x, *parameters, pads=[1, 1], strides=[stride]))
    x = graph.op("Add", graph.op("Transpose", x, perm=[0, 2, 1]), graph.input("positions"))
    for index in range(layers(weights, "encoder")):
        x, *_ = graph.self_attention(x, f"encoder/layer_{index}")
        x = graph.feed_forward(x, f"encoder/layer_{index}")
    x = graph.norm(x, "encoder")
    by_head = graph.constant(np.array([1, -1, graph.heads, HEAD_SIZE]))
    return graph.finish(
        [
            graph.op("Transpose", graph.op("Reshape", half, by_head), perm=[0, 2, 1, 3])
            for index in range(layers(weights, "decoder"))
            for half in graph.split(graph.linear(x, f"decoder/layer_{index}/attention/linear_1"), 2)
        ]
    )


def decoder_graph(weights: Weights) -> bytes:
    """From embedded tokens to the logits after those `wanted`, and the keys and values so far."""
    graph = _Graph(weights, by_row=True)  # or a draft would change the rounding, and so the words
    x, present = graph.input("embedded"), []
    for index in range(layers(weights, "decoder")):
        layer, pair = f"decoder/layer_{index}", (2 * index, 2 * index + 1)
        x, *keys_and_values = graph.self_attention(x, layer, *(graph.input(f"past{i}") for i in pair))
        present += keys_and_values
        query = graph.linear(graph.norm(x, f"{layer}/attention"), f"{layer}/attention/linear_0")
        [heard] = graph.attend(query, *(graph.input(f"sound{i}") for i in pair))
        x = graph.op("Add", x, graph.linear(heard, f"{layer}/attention/linear_2"))
        x = graph.feed_forward(x, layer)
    x = graph.op("Gather", x, graph.input("wanted", TensorProto.INT64), axis=1)
    return graph.finish([graph.linear(graph.norm(x, "decoder"), "decoder/projection"), *present])


def probe_graph() -> bytes:
    """Adds up 64 numbers. Given ones, a processor whose 8-bit sums overflow gets much less than 64."""
    graph = _Graph({"sum/weight": np.ones((16, 64), np.float32)})
    return graph.finish([graph.linear(graph.input("numbers"), "sum")])


class _Graph(Graph):
    def __init__(self, weights: Weights, *, by_row: bool = False) -> None:
        """Activations are rounded to 8 bits all together, which is faster, or each row by itself."""
        self._weights, self._by_row = weights, by_row
        super().__init__()

    @property
    def heads(self) -> int:
        return len(self._weights["decoder/layer_norm/gamma"]) // HEAD_SIZE

    def weight(self, name: str) -> str:
        return self.constant(as_floats(self._weights, name))

    def norm(self, x: str, owner: str) -> str:
        return self.op(
            "LayerNormalization", x, *(self.weight(f"{owner}/layer_norm/{n}") for n in ("gamma", "beta"))
        )

    def linear(self, x: str, name: str) -> str:
        matrix = self._weights[f"{name}/weight"]
        if (scale := self._weights.get(f"{name}/weight_scale")) is None:
            scale = 127 / np.maximum(np.abs(matrix).max(axis=1).astype(np.float32), 1e-9)
            matrix = np.rint(matrix * scale[:, None]).astype(np.int8)
        bias = self.weight(f"{name}/bias") if f"{name}/bias" in self._weights else ""
        if not self._by_row:
            inputs = x, self.constant(matrix.T), self.constant(1 / scale), "", bias
            return self.op("DynamicQuantizeMatMul", *inputs, domain="com.microsoft")
        rows, columns = matrix.shape
        blocks = self.constant((matrix.view(np.uint8) ^ 128).reshape(rows, -1, BLOCK))
        steps = self.constant(np.repeat(1 / scale, columns // BLOCK))
        shape = {"K": columns, "N": rows, "bits": 8, "block_size": BLOCK, "accuracy_level": 4}
        return self.op("MatMulNBits", x, blocks, steps, "", "", bias, domain="com.microsoft", **shape)

    def attend(self, query: str, keys: str, values: str, *past: str) -> list[str]:
        inputs = (query, keys, values, *(("", "", "", *past) if past else ()))
        options = {"domain": "com.microsoft", "num_heads": self.heads, "unidirectional": int(bool(past))}
        return self.node("MultiHeadAttention", inputs, 1 + len(past), **options)

    def self_attention(self, x: str, layer: str, *past: str) -> list[str]:
        name = f"{layer}/self_attention"
        query, keys, values = self.split(self.linear(self.norm(x, name), f"{name}/linear_0"), 3)
        mixed, *present = self.attend(query, keys, values, *past)
        return [self.op("Add", x, self.linear(mixed, f"{name}/linear_1")), *present]

    def feed_forward(self, x: str, layer: str) -> str:
        wide = self.op("Gelu", self.linear(self.norm(x, f"{layer}/ffn"), f"{layer}/ffn/linear_0"))
        return self.op("Add", x, self.linear(wide, f"{layer}/ffn/linear_1"))
