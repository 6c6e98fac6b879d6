"""Both papers' networks: their hyperparameters, and the forward pass in NumPy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ampturn.errors import InputError, check_range
from ampturn.results import Array
from ampturn.surrogate.optimisers import LEARNING_RATES, OPTIMISERS
from ampturn.surrogate.regressor import check_choice, in_chunks

ACTIVATIONS = {"relu": 0.0, "leaky-relu": 0.1, "prelu": 0.0, "elu": 0.3}
"""Each with its α: the best of the stress paper's Table 8, and where PReLU's starts."""
MAX_PARAMETERS = 50_000_000
_CHUNK_VALUES = 2**17


@dataclass(frozen=True)
class NetworkSettings:
    """The defaults are the stress paper's final design, as it trains it."""

    hidden: tuple[int, ...] = (1995,)
    channels: tuple[int, ...] = ()
    """Convolutions after the first hidden layer, each with max-pooling; size 2, stride 1."""
    activation: str = "relu"
    alpha: float | None = None
    optimiser: str = "adam"
    learning_rate: float | None = None
    """None takes the optimiser's from the paper's Table 7."""
    decay: tuple[float, ...] = (1.0,)
    """Factors on the rate. Each holds for an equal share of the epochs, or until patience ends."""
    momentum: float = 0.9
    epsilon: float = 1e-4
    loss: str = "mse"
    batch_size: int = 32
    epochs: int | None = None
    """None takes as many as make `steps`."""
    steps: int = 30_000
    patience: int | None = 100
    """Epochs without a better validation loss. None sets no cases aside, and never stops early."""
    refined: bool = False
    """Our training: idle inputs are damped, kinks start among the data, targets are whitened, and
    under squared error least squares finishes the output layer. Layers and loss stay the same."""

    def __post_init__(self) -> None:
        check_choice("activation", self.activation, ACTIVATIONS)
        check_choice("optimiser", self.optimiser, OPTIMISERS)
        check_choice("loss", self.loss, ("mse", "mae"))
        check_range("The number of hidden layers", len(self.hidden), 1, 32)
        for width in (*self.hidden, *self.channels):
            check_range("A layer's width", width, 1, 100_000)
        if self.channels and (len(self.hidden) > 1 or self.hidden[0] <= 2 * len(self.channels)):
            raise InputError(
                f"hidden is {self.hidden}. Convolutions follow one hidden layer, "
                f"wider than {2 * len(self.channels)}."
            )
        for factor in self.decay or (0,):
            check_range("A factor of decay", factor, 1e-9, 1)
        check_range("alpha", self.alpha, 0, 10)
        check_range("learning_rate", self.learning_rate, 1e-12, 10)
        check_range("momentum", self.momentum, 0, 0.9999)
        check_range("epsilon", self.epsilon, 1e-16, 10)
        for name in ("batch_size", "epochs", "steps", "patience"):
            check_range(name, getattr(self, name), 1, 1e8)

    @property
    def rates(self) -> list[float]:
        first = self.learning_rate or LEARNING_RATES[self.optimiser]
        return [first * factor for factor in self.decay]

    @property
    def slope(self) -> float:
        return ACTIVATIONS[self.activation] if self.alpha is None else self.alpha

    def shapes(self, features: int, targets: int) -> list[tuple[int, int]]:
        """Of each layer's weights. A convolution's rows are its two taps' channels."""
        shapes = list(zip((features, *self.hidden), self.hidden, strict=False))
        shapes += [(2 * a, b) for a, b in zip((1, *self.channels), self.channels, strict=False)]
        positions = self.hidden[0] - 2 * len(self.channels) if self.channels else 1
        return [*shapes, (positions * shapes[-1][1], targets)]

    def parameters(self, features: int, targets: int) -> int:
        return sum((rows + 1) * width for rows, width in self.shapes(features, targets))


def hidden_pass(xp: Any, x: Any, layers: Sequence[Callable[[Any], Any]], convolutions: int) -> Any:
    """The last hidden layer's values, in NumPy or JAX. Each of `layers` includes its activation."""
    x = layers[0](x)
    if not convolutions:
        for layer in layers[1:]:
            x = layer(x)
        return x
    x = x[:, :, None]
    for layer in layers[1:]:
        taps = xp.concatenate([x[:, :-1], x[:, 1:]], axis=2)
        x = layer(taps.reshape(-1, taps.shape[2])).reshape(*taps.shape[:2], -1)
        x = xp.maximum(x[:, :-1], x[:, 1:])
    return x.reshape(len(x), -1)


def activate(xp: Any, x: Any, activation: str, slope: Any) -> Any:
    """Equations 6 to 9 of the stress paper."""
    if activation == "relu":
        return xp.where(x > 0, x, 0)
    return xp.where(x > 0, x, slope * (xp.expm1(xp.minimum(x, 0)) if activation == "elu" else x))


@dataclass(frozen=True, eq=False)
class Network:
    """A trained network, in single precision."""

    weights: tuple[Array, ...]
    biases: tuple[Array, ...]
    slopes: tuple[Array, ...]
    """α of each hidden unit."""
    activation: str
    convolutions: int
    history: Array
    """(epochs, 2): the loss on the training cases, and on the validation cases or NaN."""

    def __call__(self, features: Array) -> Array:
        return in_chunks(self._forward, features, self._chunk_rows)

    def last_hidden(self, features: Array) -> Array:
        padded = np.ones((len(features), features.shape[1] + 1), np.float32)
        padded[:, :-1] = features
        return hidden_pass(np, padded, self._layers, self.convolutions)

    @property
    def summary(self) -> dict[str, Any]:
        learned = (
            *self.weights,
            *self.biases,
            *(self.slopes if self.activation == "prelu" else ()),
        )
        return {
            "layers": [len(bias) for bias in self.biases],
            "parameters": sum(array.size for array in learned),
            "epochs": len(self.history),
        }

    def _forward(self, features: Array) -> Array:
        weights, bias = self._output_layer, self.biases[-1]
        return (self.last_hidden(features) @ weights)[:, : len(bias)] + bias

    @cached_property
    def _output_layer(self) -> Array:
        """Padded to whole vector registers, which is a quarter faster for 21 outputs."""
        return np.pad(self.weights[-1], ((0, 0), (0, -len(self.biases[-1]) % 8)))

    @cached_property
    def _chunk_rows(self) -> int:
        """As many as fit the cache; with several layers, enough to pay for packing the weights."""
        if len(self.weights) > 2:
            return 128 if self.convolutions else 512
        return max(_CHUNK_VALUES // len(self.weights[-1]) // 48, 1) * 48

    @cached_property
    def _layers(self) -> list[Callable[[Array], Array]]:
        """The first layer takes its bias as one more input, which saves a pass over its values."""
        first = self._layer(np.vstack([self.weights[0], self.biases[0]]), None, self.slopes[0])
        rest = map(self._layer, self.weights[1:-1], self.biases[1:], self.slopes[1:], strict=False)
        return [first, *rest]

    def _layer(self, weights: Array, bias: Array | None, slope: Array) -> Callable[[Array], Array]:
        relu = self.activation == "relu"

        def layer(x: Array) -> Array:
            x = x @ weights
            if bias is not None:
                x += bias
            return _rectify(x) if relu else activate(np, x, self.activation, slope)

        return layer


_ZEROS = np.zeros(_CHUNK_VALUES, np.float32)


def _rectify(x: Array) -> Array:
    """ReLU in place. NumPy vectorises it against an array of zeros, but not against a scalar."""
    zeros = _ZEROS[: x.size].reshape(x.shape) if x.size <= len(_ZEROS) else _ZEROS[: x.shape[1]]
    return np.maximum(x, zeros, out=x)
