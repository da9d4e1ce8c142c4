"""One sigmoid network: its error, back-propagation, and two searches for its starting weights.

The weights are one float32 vector: a matrix of (inputs + 1, hidden), then one of (hidden + 1,
outputs), each with its biases in the last row. The searches share this file because numba's cache
would not notice a change to a callee in another.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from georaster_est.core.jit import kernel
from georaster_est.core.simd import exp, load, store
from georaster_est.estimators.functions import LinearMap, Perceptron

_VECTOR = 16
_BATCH = 32
# The batches between two readings of the error on all rows.
_ROUND = 40


class TrainingSet(NamedTuple):
    """Rows to learn, and room for the units' activity on them."""

    x: np.ndarray
    targets: np.ndarray
    hidden: np.ndarray
    outputs: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, targets: np.ndarray, hidden: int) -> "TrainingSet":
        """Puts each feature, target and unit in a row, and adds the rows of ones for the biases."""
        x = np.vstack([x.T, np.ones(len(x))])
        arrays = x, targets.T, np.ones((hidden + 1, len(targets))), targets.T
        return cls(*(np.array(array, np.float32, order="C") for array in arrays))

    @property
    def n_weights(self) -> int:
        return len(self.x) * (len(self.hidden) - 1) + len(self.hidden) * len(self.outputs)

    def network(self, weights: np.ndarray) -> Perceptron:
        layers = (layer.astype(np.float64) for layer in _layers(weights, self))
        maps = [LinearMap(layer[:-1], layer[-1]) for layer in layers]
        return Perceptron(maps, ["logistic"] * len(maps))


@kernel
def _layers(weights: np.ndarray, data: TrainingSet) -> tuple[np.ndarray, np.ndarray]:
    inputs, units = len(data.x), len(data.hidden) - 1
    first, second = weights[: inputs * units], weights[inputs * units :]
    return first.reshape(inputs, units), second.reshape(units + 1, len(data.outputs))


@kernel
def _activate(layer: np.ndarray, inputs: np.ndarray, units: np.ndarray) -> None:
    np.dot(layer.T, inputs, units)
    flat, one = units.reshape(units.size), np.float32(1)
    whole = len(flat) - len(flat) % _VECTOR
    for start in range(0, whole, _VECTOR):
        store(flat, start, one / (one + exp(np.float32(0) - load(flat, start, _VECTOR))))
    for place in range(whole, len(flat)):
        flat[place] = one / (one + np.exp(-flat[place]))


@kernel
def error(weights: np.ndarray, data: TrainingSet) -> float:
    """The mean squared error. Leaves the units' activity in ``data``."""
    first, second = _layers(weights, data)
    _activate(first, data.x, data.hidden[:-1])
    _activate(second, data.hidden, data.outputs)
    outputs, targets, total = data.outputs, data.targets, 0.0
    for output in range(len(outputs)):
        for row in range(outputs.shape[1]):
            total += (outputs[output, row] - targets[output, row]) ** 2
    return total / outputs.size


@kernel
def gradient(weights: np.ndarray, data: TrainingSet, slope: np.ndarray) -> float:
    """Fill ``slope`` with the gradient of half the summed squared error. Returns the mean error."""
    mean_error = error(weights, data)
    x, targets, hidden, outputs = data
    first_slope, second_slope = _layers(slope, data)
    for output in range(len(outputs)):
        for row in range(x.shape[1]):
            active = outputs[output, row]
            outputs[output, row] = (active - targets[output, row]) * active * (1 - active)
    np.dot(hidden, outputs.T, second_slope)
    second = _layers(weights, data)[1]
    for unit in range(len(hidden) - 1):
        for row in range(x.shape[1]):
            blame = 0.0
            for output in range(len(outputs)):
                blame += second[unit, output] * outputs[output, row]
            hidden[unit, row] *= (1 - hidden[unit, row]) * blame
    np.dot(x, hidden[:-1].T, first_slope)
    return mean_error


def minimise(
    weights: np.ndarray, data: TrainingSet, steps: int, decay: float, goal: float = 0.0
) -> np.ndarray:
    """Refine ``weights`` by L-BFGS on all rows. Returns the error at the start and at each step."""
    slope, latest = np.empty_like(weights), [error(weights, data)]
    errors = latest.copy()

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        latest[0] = gradient(point.astype(np.float32), data, slope)
        return (latest[0] * data.targets.size + decay * point @ point) / 2, slope + decay * point

    def record(intermediate_result: OptimizeResult) -> None:
        errors.append(latest[0])
        if latest[0] <= goal:
            raise StopIteration

    if errors[0] > goal:
        options = {"maxiter": steps, "ftol": 1e-8, "gtol": 1e-6}
        start = weights.astype(np.float64)
        found = minimize(loss, start, jac=True, method="L-BFGS-B", callback=record, options=options)
        weights[:] = found.x
    return np.array(errors)


@kernel
def back_propagate(
    weights: np.ndarray,
    data: TrainingSet,
    steps: int,
    learning_rate: float,
    momentum: float,
    decay: float,
    goal: float,
    random: np.random.Generator,
) -> np.ndarray:
    """Refine ``weights`` on random batches, at a falling rate. Returns the error by round."""
    x, targets = data.x, data.targets
    batch = TrainingSet(
        np.empty((len(x), _BATCH), np.float32),
        np.empty((len(targets), _BATCH), np.float32),
        np.ones((len(data.hidden), _BATCH), np.float32),
        np.empty((len(targets), _BATCH), np.float32),
    )
    slope, velocity, errors = np.empty_like(weights), np.zeros(len(weights)), np.empty(steps + 1)
    rounds = 0
    for step in range(steps + 1):
        if step % _ROUND == 0 or step == steps:
            errors[rounds] = error(weights, data)
            rounds += 1
            if errors[rounds - 1] <= goal or step == steps:
                break
        for place in range(_BATCH):
            row = int(random.random() * x.shape[1])
            for feature in range(len(x)):
                batch.x[feature, place] = x[feature, row]
            for output in range(len(targets)):
                batch.targets[output, place] = targets[output, row]
        gradient(weights, batch, slope)
        rate = learning_rate * (1 - step / steps)
        for index in range(len(weights)):
            pull = slope[index] / _BATCH + decay / x.shape[1] * weights[index]
            velocity[index] = momentum * velocity[index] - rate * pull
            weights[index] += velocity[index]
    return errors[:rounds]


@kernel
def _scatter(weights: np.ndarray, random: np.random.Generator) -> None:
    for index in range(len(weights)):
        weights[index] = 2 * random.random() - 1


@kernel
def bee_colony(
    best: np.ndarray, data: TrainingSet, sources: int, cycles: int, random: np.random.Generator
) -> np.ndarray:
    """Karaboga's artificial bee colony, within [-1, 1]. Returns each cycle's lowest error."""
    size = len(best)
    food, costs = np.empty((sources, size), np.float32), np.empty(sources)
    trials, chances = np.zeros(sources, np.int64), np.empty(sources)
    for source in range(sources):
        _scatter(food[source], random)
        costs[source] = error(food[source], data)
    history, lowest = np.empty(cycles), np.inf
    for cycle in range(cycles):
        source = -1
        for bee in range(2 * sources):
            source = (source + 1) % sources
            if bee == sources:
                # The employed bees are done; onlookers go round, favouring the fitter sources.
                for each in range(sources):
                    chances[each] = 1 / (1 + costs[each])
                chances /= chances.sum()
            while bee >= sources and random.random() >= chances[source]:
                source = (source + 1) % sources
            index = int(random.random() * size)
            other = (source + 1 + int(random.random() * (sources - 1))) % sources
            before = food[source, index]
            moved = before + (2 * random.random() - 1) * (before - food[other, index])
            food[source, index] = min(max(moved, -1.0), 1.0)
            cost = error(food[source], data)
            if cost < costs[source]:
                costs[source], trials[source] = cost, 0
            else:
                food[source, index] = before
                trials[source] += 1
            if costs[source] < lowest:
                lowest = costs[source]
                for index in range(size):
                    best[index] = food[source, index]
        history[cycle] = lowest
        spent = trials.argmax()
        if trials[spent] > sources * size:
            _scatter(food[spent], random)
            costs[spent], trials[spent] = error(food[spent], data), 0
    return history


def beetle_antennae(
    best: np.ndarray, data: TrainingSet, steps: int, stride: float, random: np.random.Generator
) -> np.ndarray:
    """Jiang and Li's search from ``best``, within [-1, 1]. Returns each step's lowest error."""

    def inside(weights: np.ndarray) -> np.ndarray:
        return np.clip(weights, -1, 1).astype(np.float32)

    position, reach, history = best.copy(), 3.0, [error(best, data)]
    for _ in range(steps):
        heading = random.uniform(-1, 1, len(best))
        heading /= np.linalg.norm(heading)
        ahead, behind = (error(inside(position + way * heading), data) for way in (reach, -reach))
        position = inside(position - stride * heading * np.sign(ahead - behind))
        history.append(min(history[-1], error(position, data)))
        if history[-1] < history[-2]:
            best[:] = position
        reach, stride = 0.95 * reach + 0.001, 0.95 * stride
        if stride < 0.01:
            break
    return np.array(history)
