"""A Llama or SmolLM3 checkpoint as one onnxruntime graph with 8-bit products.

A few huge channels would take all of an activation's 8 bits, so both sides of each product are first
multiplied by a block-diagonal Hadamard matrix, which spreads them out and leaves the product as it was.
Each token is rounded by itself, so its result does not depend on what shares its pass.
"""

import math
import shutil
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto
from rich.console import Console
from rich.progress import track

from antiphon.errors import AntiphonError
from antiphon.models.llm.local.prompts import template_of
from antiphon.models.llm.local.shape import Shape
from antiphon.models.runtime.checkpoint import Tensors
from antiphon.models.runtime.onnx_graph import MICROSOFT, Graph

Floats = NDArray[np.float32]
BLOCK = 128
PEAK = 63  # with 8 bits, sums would overflow on x86 without VNNI, and the eighth adds little
PAGE = 65536
ROWS_AT_ONCE = 2048  # bounds the conversion's memory
COPIED = ("*.jinja", "config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json")


def convert_int8(source: Path, target: Path, lanes: int) -> None:
    """`lanes` sequences can share a pass. Each costs a little, even when it is idle."""
    shape, tensors = Shape.of(source), Tensors(source)
    template_of(source)
    embeddings = "model.embed_tokens.weight"
    table = np.lib.format.open_memmap(
        target / "embeddings.npy", "w+", np.float16, (shape.vocabulary, shape.width)
    )
    for start, rows in _pieces(tensors, embeddings):
        table[start : start + len(rows)] = rows
    del table
    with (target / "weights.bin").open("wb") as file:
        graph = _Decoder(shape, tensors, file, lanes)
        x = graph.input("embedded")
        for index in track(range(shape.layers), "Converting", console=Console(stderr=True)):
            x = graph.layer(x, index)
        x = graph.norm(graph.op("Gather", x, graph.input("wanted", TensorProto.INT64)), "model.norm")
        head = "lm_head" if "lm_head.weight" in tensors.names else embeddings.removesuffix(".weight")
        (target / "model.onnx").write_bytes(graph.finish([graph.linear(x, shape.width, head), *graph.caches]))
    if unused := [name for name in tensors.unread if not name.endswith("inv_freq")]:
        raise AntiphonError(f"Cannot convert the tensor {unused[0]}: name a GGUF file instead")
    for path in (path for pattern in COPIED for path in source.glob(pattern)):
        shutil.copyfile(path, target / path.name)


@cache
def _hadamard(size: int) -> Floats:
    if size == 1:
        return np.ones((1, 1), np.float32)
    return np.kron(np.array([[1, 1], [1, -1]]) / math.sqrt(2), _hadamard(size // 2)).astype(np.float32)


def _pieces(tensors: Tensors, name: str) -> Iterator[tuple[int, Floats]]:
    matrix = tensors.stored(name)
    for start in range(0, len(matrix), ROWS_AT_ONCE):
        yield start, matrix[start : start + ROWS_AT_ONCE].astype(np.float32)


class _Decoder(Graph):
    """Its rows are the new tokens of every lane, end to end. Only attention tells the lanes apart."""

    def __init__(self, shape: Shape, tensors: Tensors, file: BinaryIO, lanes: int) -> None:
        super().__init__()
        self._shape, self._tensors, self._file = shape, tensors, file
        self.caches: list[str] = []  # by layer, lane, and then keys or values
        self._rows = [self.input(f"rows{lane}", TensorProto.INT64) for lane in range(lanes)]
        self._real = self.input("real", TensorProto.INT64)  # the rows of attention that are not padding
        self._turning = self.input("cosines"), self.input("sines")
        self._lengths = [
            (self.input(f"last{lane}", TensorProto.INT32), self.input(f"total{lane}", TensorProto.INT32))
            for lane in range(lanes)
        ]

    def layer(self, x: str, index: int) -> str:
        shape, name = self._shape, f"model.layers.{index}"
        packed = self.linear(
            self.norm(x, f"{name}.input_layernorm"),
            shape.width,
            *(f"{name}.self_attn.{n}_proj" for n in "qkv"),
        )
        lanes = [self._attend(self.op("Gather", packed, rows), index, n) for n, rows in enumerate(self._rows)]
        mixed = self.op("Gather", self.op("Concat", *lanes, axis=1), self._real, axis=1)
        x = self.op("Add", x, self.linear(mixed, shape.heads * shape.head_size, f"{name}.self_attn.o_proj"))
        normed = self.norm(x, f"{name}.post_attention_layernorm")
        gate, up = self.split(
            self.linear(normed, shape.width, f"{name}.mlp.gate_proj", f"{name}.mlp.up_proj"), 2
        )
        wide = self.op("Mul", self.op("QuickGelu", gate, alpha=1.0, domain=MICROSOFT), up)  # that is SiLU
        return self.op("Add", x, self.linear(wide, shape.inner, f"{name}.mlp.down_proj"))

    def norm(self, x: str, name: str) -> str:
        weight = self.constant(self._tensors.stored(f"{name}.weight").astype(np.float32))
        return self.op("SimplifiedLayerNormalization", x, weight, epsilon=self._shape.epsilon, axis=-1)

    def linear(self, x: str, width: int, *names: str) -> str:
        """The products with several matrices, side by side."""
        mixer = _hadamard(block := math.gcd(width, BLOCK))
        columns, steps = [], []
        for _, rows in (piece for name in names for piece in _pieces(self._tensors, f"{name}.weight")):
            rows = (rows.reshape(-1, block) @ mixer).reshape(-1, width)
            steps.append(np.maximum(np.abs(rows).max(axis=1), 1e-12) / PEAK)
            columns.append(np.rint(rows / steps[-1][:, None]).astype(np.int8).T)
        weights = self._in_file(np.concatenate(columns, axis=1))

        x = self._reshaped(self.op("MatMul", self._reshaped(x, -1, block), self.constant(mixer)), -1, width)
        largest = self.op("ReduceMax", self.op("Abs", x), self.constant(np.array([1])))
        largest = self.op("Add", largest, self.constant(np.array(1e-20, np.float32)))
        step, zero = self.constant(np.array(1 / 127, np.float32)), self.constant(np.array(128, np.uint8))
        rounded = self.op("QuantizeLinear", self.op("Div", x, largest), step, zero)
        inputs = rounded, weights, step, self.constant(np.concatenate(steps)), zero
        return self.op("Mul", self.op("MatMulIntegerToFloat", *inputs, domain=MICROSOFT), largest)

    def _attend(self, packed: str, index: int, lane: int) -> str:
        shape, rotates = self._shape, self._shape.rotates[index]
        past = (self.input(f"{part}{index}.{lane}") for part in ("keys", "values"))
        inputs = packed, "", "", *past, *self._lengths[lane], *(self._turning if rotates else ())
        options = {"num_heads": shape.heads, "kv_num_heads": shape.kv_heads, "do_rotary": int(rotates)}
        mixed, *caches = self.node("GroupQueryAttention", inputs, 3, domain=MICROSOFT, **options)
        self.caches += caches
        return mixed

    def _reshaped(self, x: str, *sizes: int) -> str:
        return self.op("Reshape", x, self.constant(np.array(sizes)))

    def _in_file(self, matrix: NDArray[Any]) -> str:
        offset = self._file.seek(-(-self._file.tell() // PAGE) * PAGE)
        self._file.write(np.ascontiguousarray(matrix).data)
        tensor = self._graph.initializer.add(name=f"w{offset}", dims=matrix.shape, data_type=TensorProto.INT8)
        tensor.data_location = TensorProto.EXTERNAL
        for key, value in {"location": "weights.bin", "offset": offset, "length": matrix.nbytes}.items():
            tensor.external_data.add(key=key, value=str(value))
        return str(tensor.name)
