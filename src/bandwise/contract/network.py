"""Frozen networks: ReLU layers whose weights lie in one flat vector. NumPy only."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bandwise.core.arrays import Array, Floats, Ints


def split_layers(weights: Any, sizes: Sequence[int]) -> list[tuple[Any, Any]]:
    """Each layer's matrix [input, output] and bias [output], as views of a NumPy or JAX vector."""
    layers, start = [], 0
    for inputs, outputs in itertools.pairwise(sizes):
        middle = start + inputs * outputs
        layers.append((weights[start:middle].reshape(inputs, outputs), weights[middle : middle + outputs]))
        start = middle + outputs
    return layers


def forward(weights: Any, sizes: Sequence[int], inputs: Any) -> Any:
    """Outputs [..., output] for NumPy or JAX `inputs` [..., input]. The last layer is linear."""
    *hidden, (last_matrix, last_bias) = split_layers(weights, sizes)
    for matrix, bias in hidden:
        inputs = inputs @ matrix + bias
        inputs = inputs * (inputs > 0)
    return inputs @ last_matrix + last_bias


class Network(NamedTuple):
    """A multilayer perceptron, in the form that NumPy, JAX, compiled code and the ONNX export all read."""

    weights: Floats  # float32; layer by layer, the matrix row by row and then the bias
    sizes: Ints  # inputs, each hidden layer, outputs

    @staticmethod
    def glorot(sizes: Sequence[int], generator: np.random.Generator) -> "Network":
        """Uniform initial weights (Glorot and Bengio, 2010) and zero biases."""
        parts = []
        for inputs, outputs in itertools.pairwise(sizes):
            limit = np.sqrt(6 / (inputs + outputs))
            parts += [generator.uniform(-limit, limit, inputs * outputs), np.zeros(outputs)]
        return Network(np.concatenate(parts).astype(np.float32), np.array(sizes, np.int64))

    @staticmethod
    def from_arrays(arrays: Mapping[str, Array], name: str) -> "Network":
        """The network that `to_arrays` put in a model. Its sizes are checked here, as compiled code will not."""
        weights, sizes = arrays[f"{name}.weights"], arrays[f"{name}.sizes"]
        if sizes.min() < 1 or weights.shape != (((sizes[:-1] + 1) * sizes[1:]).sum(),):
            raise ValueError(f"The weights of {name} do not match its layer sizes.")
        return Network(np.array(weights, np.float32), np.array(sizes, np.int64))

    def to_arrays(self, name: str) -> dict[str, Array]:
        """Entries for `Model.arrays`."""
        return {f"{name}.weights": self.weights, f"{name}.sizes": self.sizes}

    def outputs(self, inputs: Floats) -> Floats:
        """Outputs [..., output]. Each row is multiplied alone, so that no batch size changes its rounding."""
        rows = np.asarray(inputs, np.float32)[..., None, :]
        result: Floats = forward(self.weights, self.sizes.tolist(), rows)[..., 0, :]
        return result
