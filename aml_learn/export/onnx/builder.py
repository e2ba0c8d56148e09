"""An ONNX graph that is built from expressions."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import helper, numpy_helper

type Tensor = str
"""The name of a value in a graph."""


class GraphBuilder:
    """Collects the nodes and constants of one graph, and gives each value a name of its own."""

    def __init__(self, names: Iterator[str]) -> None:
        self._names = names
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    @classmethod
    def create_main_graph(cls, reserved_names: Collection[str]) -> GraphBuilder:
        """Return a builder that uses none of `reserved_names`."""
        names = (f"v{index}" for index in itertools.count())
        return cls(name for name in names if name not in reserved_names)

    def create_subgraph(self) -> GraphBuilder:
        """Return a builder whose names differ from this one's."""
        return GraphBuilder(self._names)

    def create_name(self) -> Tensor:
        """Return an unused name."""
        return next(self._names)

    def add_node(
        self, operator: str, *inputs: Tensor | ArrayLike, output_count: int = 1, **options: Any
    ) -> Tensor:
        """Add a node, and return its first output. An input that is no name becomes a constant.

        `options` are the node's attributes, and its `domain`.
        """
        names = [name if isinstance(name, str) else self.add_constant(name) for name in inputs]
        outputs = [self.create_name() for _ in range(output_count)]
        self._nodes.append(helper.make_node(operator, names, outputs, **options))
        return outputs[0]

    def add_constant(self, value: ArrayLike) -> Tensor:
        """Add `value` with NumPy's type for it: double for floats and int64 for integers."""
        name = self.create_name()
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def add_offset(self, tensor: Tensor, offsets: ArrayLike) -> Tensor:
        """Return `tensor` plus the constant `offsets`, however small they are.

        onnxruntime removes an Add or a Sub of a single double that rounds to 0 as a float32.
        """
        return self.add_node("Sum", tensor, offsets)

    def add_cast(self, tensor: Tensor, dtype: type[np.generic]) -> Tensor:
        """Return `tensor` converted to `dtype`."""
        return self.add_node("Cast", tensor, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def add_gather(self, tensor: Tensor, indices: Sequence[int]) -> Tensor:
        """Return the items of `tensor` at `indices` along its first axis."""
        return self.add_node("Gather", tensor, np.array(indices, np.int32))

    def add_clip(
        self, tensor: Tensor, lower: Tensor | ArrayLike, upper: Tensor | ArrayLike
    ) -> Tensor:
        """Return `tensor` clipped to bounds that broadcast. It must have no NaN."""
        return self.add_node("Min", self.add_node("Max", tensor, lower), upper)

    def add_output(self, tensor: Tensor, name: str) -> None:
        """Make `tensor` available as `name`."""
        self._nodes.append(helper.make_node("Identity", [tensor], [name]))

    def build_graph(
        self,
        name: str,
        inputs: Sequence[onnx.ValueInfoProto],
        outputs: Sequence[onnx.ValueInfoProto],
    ) -> onnx.GraphProto:
        """Return the graph of all that has been added."""
        return helper.make_graph(self._nodes, name, inputs, outputs, self._constants)


def describe_doubles(tensor: Tensor, shape: Sequence[int | None]) -> onnx.ValueInfoProto:
    """Return the declaration of a subgraph's input or output. None is a size that varies."""
    return helper.make_tensor_value_info(tensor, onnx.TensorProto.DOUBLE, shape)


def to_column_vector(values: Sequence[float], dtype: type[np.generic] = np.float64) -> NDArray[Any]:
    """Return `values` with the shape (n_values, 1), which broadcasts over a matrix's rows."""
    return np.array(values, dtype).reshape(-1, 1)


def assign_indices[T](items: Iterable[T]) -> dict[T, int]:
    """Return consecutive indices for the distinct `items`, in the order of first occurrence."""
    return {item: index for index, item in enumerate(dict.fromkeys(items))}
