"""Feed-forward networks."""

from itertools import pairwise
from typing import Literal, get_args

import numpy as np

from georaster_est.core.jit import kernel
from georaster_est.core.simd import LANES, exp, load, store, where
from georaster_est.model.arrays import Doubles1, Doubles2
from georaster_est.model.operators.base import MAX_WIDTH, ArrayRecord, BaseOperator, require
from georaster_est.model.operators.blocks import (
    ROWS,
    aligned,
    padded,
    products,
    read_block,
    store_rows,
    write_block,
)
from georaster_est.model.operators.linear import Scale, scale

Activation = Literal["identity", "relu", "tanh", "logistic"]
_IDENTITY, _RELU, _TANH, _LOGISTIC = range(4)


class Layer(ArrayRecord):
    """``activation(weights @ x + bias)``."""

    weights: Doubles2
    bias: Doubles1
    activation: Activation


class Network(BaseOperator):
    """Dense layers, each feeding the next, in float32."""

    kind: Literal["network"] = "network"
    scaling: Scale | None = None
    """Applied first, in float64, as the pixels are read."""
    limits: Doubles2 | None = None
    """The least and the greatest value that each scaled input is held to."""
    layers: list[Layer]
    shortcut: Doubles2 | None = None
    """Weights from the first layer's inputs straight to the outputs, which they add to."""

    @property
    def n_inputs(self) -> int:
        return self.scaling.n_inputs if self.scaling else self.layers[0].weights.shape[1]

    @property
    def n_outputs(self) -> int:
        return len(self.layers[-1].bias)

    def _check(self) -> None:
        require(self.layers, "a network needs a layer")
        for layer in self.layers:
            require(0 < len(layer.weights) == len(layer.bias) <= MAX_WIDTH, "a layer is misshapen")
        for layer, following in pairwise(self.layers):
            require(len(layer.bias) == following.weights.shape[1], "the layers do not fit together")
        inputs = self.layers[0].weights.shape[1]
        require(
            (not self.scaling or self.scaling.n_outputs == inputs)
            and (self.limits is None or self.limits.shape == (2, inputs))
            and (self.shortcut is None or self.shortcut.shape == (self.n_outputs, inputs)),
            "the shapes differ",
        )

    def inputs_for(self, outputs: np.ndarray) -> np.ndarray:
        used = np.full(self.layers[0].weights.shape[1], outputs.any())
        return self.scaling.inputs_for(used) if self.scaling else used

    def _prepare(self) -> tuple:
        """The scaling, all weights, all biases, and each layer's units, inputs and activation."""
        scaling = self.scaling or scale(self.n_inputs)
        limits = np.full((scaling.n_outputs, 2), (-np.inf, np.inf)).T
        limits = np.array(limits if self.limits is None else self.limits, np.float32, order="C")
        reading = scaling.columns, scaling.offset, 1 / scaling.divisor, limits
        weights = [padded(layer.weights, np.float32) for layer in self.layers]
        biases = [padded(layer.bias, np.float32) for layer in self.layers]
        activations = [get_args(Activation).index(layer.activation) for layer in self.layers]
        plan = np.column_stack([[each.shape for each in weights], activations])
        # The shortcut is read as one more layer, before the others and beside them.
        shortcut = np.empty((0, scaling.n_outputs)) if self.shortcut is None else self.shortcut
        weights.insert(0, padded(shortcut, np.float32))
        plan = np.vstack([[*weights[0].shape, _IDENTITY], plan])
        biases.insert(0, np.zeros(len(weights[0]), np.float32))
        return reading, np.concatenate(weights, axis=None), np.concatenate(biases), plan

    def _fill(self, x: np.ndarray, out: np.ndarray) -> None:
        reading, weights, biases, plan = self._prepared()
        blocks = aligned((3, plan[:, :2].max(), LANES), np.float32)
        _network(x, reading, weights, biases, plan, blocks, out)


@kernel
def _network(
    x: np.ndarray,
    reading: tuple[np.ndarray, ...],
    weights: np.ndarray,
    biases: np.ndarray,
    plan: np.ndarray,
    blocks: np.ndarray,
    out: np.ndarray,
) -> None:
    columns, centre, factors, limits = reading
    for start in range(0, x.shape[1], LANES):
        read_block(x, start, columns, centre, factors, blocks[0])
        for row in range(len(columns)):
            value, least, most = load(blocks, row * LANES, LANES), limits[0, row], limits[1, row]
            store(
                blocks, row * LANES, where(value < least, least, where(value > most, most, value))
            )
        first_weight = first_bias = 0
        for layer in range(len(plan)):
            units, inputs, activation = plan[layer, 0], plan[layer, 1], plan[layer, 2]
            matrix = weights[first_weight : first_weight + units * inputs].reshape(units, inputs)
            source = blocks[1 - layer % 2 if layer else 0]
            target = blocks[layer % 2 if layer else 2]
            for first in range(0, units, ROWS):
                store_rows(target, first, products(matrix, first, source))
            for unit in range(units):
                value = load(target, unit * LANES, LANES) + biases[first_bias + unit]
                if activation == _RELU:
                    value = where(value > 0, value, 0)
                elif activation == _TANH:
                    value = 1 - 2 / (exp(value + value) + 1)
                elif activation == _LOGISTIC:
                    value = 1 / (exp(0 - value) + 1)
                store(target, unit * LANES, value)
            first_weight += units * inputs
            first_bias += units
        result = blocks[1 - len(plan) % 2]
        for unit in range(plan[0, 0]):
            direct = load(blocks[2], unit * LANES, LANES)
            store(result, unit * LANES, load(result, unit * LANES, LANES) + direct)
        write_block(result, start, out)
