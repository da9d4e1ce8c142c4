"""Our own methods: each step of the function that they fit has a matching operator."""

import numpy as np

from georaster_est.estimators import base, functions
from georaster_est.estimators.trees import ensembles
from georaster_est.model import operators
from georaster_est.model.lowering import build
from georaster_est.model.lowering.registry import CannotLower, lower, lowers


@lowers(base.Regressor, base.Classifier)
def _method(fitted: base.BaseMethod) -> operators.Operator:
    return _operator(fitted.function_, fitted.n_features_in_)


def _operator(function: functions.Function, inputs: int) -> operators.Operator:
    match function:
        case functions.Scaling(columns, offset, divisor):
            scale = build.scale(len(columns), offset, divisor)
            return build.chain(build.select(inputs, columns), scale)
        case functions.LinearMap(weights, bias):
            return operators.Linear(weights=weights.T, bias=bias)
        case functions.Radial(gamma, centres, weights, bias):
            return operators.Kernel(
                function="rbf", gamma=gamma, points=centres, weights=weights.T, bias=bias
            )
        case ensembles.TreeEnsemble(nodes, scale=factor, bias=bias):
            tree = build.Tree(
                nodes.feature, nodes.threshold, nodes.left, nodes.left + 1, nodes.value
            )
            return build.forest(inputs, [tree], factor, bias)
        case functions.Perceptron(layers, activations, shortcut):
            return operators.Network(
                shortcut=None if shortcut is None else shortcut.T,
                layers=[
                    operators.Layer(weights=layer.weights.T, bias=layer.bias, activation=activation)
                    for layer, activation in zip(layers, activations, strict=True)
                ],
            )
        case functions.LinkFunction(name):
            return operators.Link(n_inputs=inputs, function=name)
        case functions.Clip(low, high):
            low, high = np.asarray(low).tolist(), np.asarray(high).tolist()
            return operators.Link(n_inputs=inputs, function="clip", low=low, high=high)
        case functions.ExternalEstimator(estimator):
            return lower(estimator)
        case functions.WeightedSum(terms, shares):
            return build.weighted_sum([_operator(term, inputs) for term in terms], shares)
        case functions.ColumnStack(terms):
            return build.concatenate([_operator(term, inputs) for term in terms])
        case functions.Composition():
            steps: list[operators.Operator] = []
            for step in function.steps:
                steps.append(_operator(step, steps[-1].n_outputs if steps else inputs))
            return build.chain(*steps) if steps else build.scale(inputs)
    raise CannotLower(function, "no operator of a model file computes what it does")
