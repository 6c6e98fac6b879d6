import subprocess
import sys

import numpy as np
import pytest

from ampturn.errors import ConvergenceError
from ampturn.surrogate import Dataset, fit, train
from ampturn.surrogate.exchange.onnx_file import export_onnx
from ampturn.surrogate.families import PAPER_RECIPES
from ampturn.surrogate.network import NetworkSettings, activate
from ampturn.surrogate.regressor import Job

fit_network = pytest.importorskip("ampturn.surrogate.descent", exc_type=ImportError).fit_network

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (96, 2))
Y = np.c_[np.sin(2 * X[:, 0]) + X[:, 1], X[:, 0] * X[:, 1]]


def equation(name, w, g, memory, t):
    """Equations 2 to 5 of the stress paper, with the numbers of its Table 7."""
    if name == "sgd":
        return w - 0.1 * g
    if name == "momentum":
        memory["v"] = 0.9 * memory["v"] + g
        return w - 0.1 * memory["v"]
    if name == "rmsprop":
        memory["v"] = 0.9 * memory["v"] + 0.1 * g**2
        memory["m"] = 0.9 * memory["m"] + 0.01 / np.sqrt(memory["v"] + 1e-4) * g
        return w - memory["m"]
    memory["m"] = 0.9 * memory["m"] + 0.1 * g
    memory["v"] = 0.999 * memory["v"] + 0.001 * g**2
    b = np.sqrt(1 - 0.999 ** (t + 1)) / (1 - 0.9 ** (t + 1))
    return w - 0.001 * memory["m"] / (np.sqrt(memory["v"]) + 1e-4) * b


@pytest.mark.parametrize("optimiser", ["sgd", "momentum", "rmsprop", "adam"])
def test_the_training_loop_takes_the_papers_steps(optimiser):
    def weights(epochs, **more):
        settings = NetworkSettings(
            (5,), optimiser=optimiser, batch_size=len(X), epochs=epochs, patience=None, **more
        )
        network = fit_network(settings, X, Y, Job(seed=3))
        return [array.astype(float) for array in (*network.weights, *network.biases)]

    start = expected = weights(1, learning_rate=1e-12)
    memories = [{"m": 0, "v": 0} for _ in start]
    for t in range(4):
        w1, w2, b1, b2 = expected
        hidden = np.maximum(X @ w1 + b1, 0)
        outer = 2 * (hidden @ w2 + b2 - Y) / Y.size
        inner = outer @ w2.T * (hidden > 0)
        gradients = X.T @ inner, hidden.T @ outer, inner.sum(axis=0), outer.sum(axis=0)
        parts = zip(expected, gradients, memories, strict=True)
        expected = [equation(optimiser, *part, t) for part in parts]
    for found, wanted, first in zip(weights(4), expected, start, strict=True):
        np.testing.assert_allclose(found - first, wanted - first, rtol=5e-4, atol=3e-7)


def test_activations_are_the_papers():
    x = np.array([-2.0, 3.0])
    assert activate(np, x, "relu", 0.3).tolist() == [0, 3]
    assert activate(np, x, "leaky-relu", 0.1).tolist() == [-0.2, 3]
    assert activate(np, x, "elu", 0.3) == pytest.approx([0.3 * (np.exp(-2) - 1), 3])


def test_the_presets_have_the_papers_sizes_and_rates():
    ann, dnn, cnn = (PAPER_RECIPES[name].settings for name in ("ann", "dnn", "cnn"))
    assert (dnn.parameters(4, 300), cnn.parameters(4, 300)) == (524_140, 188_048)
    assert dnn.rates == pytest.approx([9.28e-4, 7.37e-4, 3.24e-5, 7.07e-6])
    assert (ann.hidden, ann.activation, ann.optimiser) == ((1995,), "relu", "adam")


def test_a_seed_fixes_a_run():
    first, again, other = (train(X, Y, "ann", hidden=32, epochs=5, seed=s) for s in (1, 1, 2))
    assert np.array_equal(first.predict(X), again.predict(X))
    assert not np.array_equal(first.predict(X), other.predict(X))


def test_patience_stops_training_and_keeps_the_best_epoch():
    noise = RNG.normal(size=Y.shape)
    settings = NetworkSettings((32,), learning_rate=0.03, patience=7, epochs=2000)
    network = fit_network(settings, X, noise, Job())
    best = int(network.history[:, 1].argmin())
    assert len(network.history) == best + 8
    shorter = NetworkSettings((32,), learning_rate=0.03, patience=7, epochs=best + 1)
    assert np.array_equal(network(X), fit_network(shorter, X, noise, Job())(X))


def test_divergence_gives_no_model():
    with pytest.raises(ConvergenceError, match="Lower the rate"):
        train(X, Y, "ann", paper=True, hidden=32, optimiser="momentum", learning_rate=10)


def magnitudes(count, seed):
    """|B| at 60 points of a saturating core, against a current that spans decades."""
    rng = np.random.default_rng(seed)
    current = np.sinh(rng.uniform(-7, 7, (count, 1))) / 1000
    share = np.linspace(0.01, 1, 60)
    field = np.abs(share * np.tanh(30 * current) + (1 - share) * 0.02 * current)
    return Dataset.of(np.c_[current, rng.random(count)], field)


def squares(count, seed):
    x = np.random.default_rng(seed).uniform(-1, 1, (count, 2))
    return Dataset.of(x, x**2 * [3, -1])


def spikes(count, seed):
    x = np.sinh(np.random.default_rng(seed).uniform(-6, 6, (count, 1)))
    return Dataset.of(x, np.tanh(x))


@pytest.mark.parametrize(
    ("family", "make", "options", "scaling"),
    [
        ("ann", squares, {"hidden": 200, "steps": 3000}, "root"),
        ("ann", spikes, {"hidden": (32, 16), "activation": "elu", "steps": 1500}, "linear"),
        ("dnn", magnitudes, {"hidden": (64, 64), "steps": 3000}, "log"),
        ("cnn", magnitudes, {"channels": (8, 8, 8), "activation": "prelu", "steps": 4000}, "log"),
    ],
)
def test_networks_learn_and_onnx_runtime_agrees(tmp_path, family, make, options, scaling):
    runtime = pytest.importorskip("onnxruntime")
    unseen = make(300, 1)
    model = fit(make(400, 0), family, test=unseen, **options)
    assert model.members[0].output_code.transform == scaling
    assert model.held_out["r2"] > 0.99
    if options.get("activation") == "prelu":
        assert np.ptp(model.members[0].regressor.slopes[0]) > 0.01
    export_onnx(model, tmp_path / "model.onnx")
    session = runtime.InferenceSession(tmp_path / "model.onnx")
    (theirs,) = session.run(None, {"inputs": unseen.inputs.astype(np.float32)})
    np.testing.assert_allclose(theirs, model.evaluate(unseen.inputs), rtol=1e-3, atol=2e-4)


def test_a_saved_network_needs_numpy_alone(tmp_path):
    model = train(X, Y, "ann", hidden=32, epochs=5)
    model.save(tmp_path / "model.twin")
    script = (
        "import sys\n"
        "sys.modules.update(dict.fromkeys(['jax', 'scipy', 'sklearn', 'pydantic', 'onnx']))\n"
        "import ampturn\n"
        "print(ampturn.load_surrogate('model.twin').predict([[0.1, 0.2]])[0, 0].item())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    assert float(printed) == pytest.approx(model.predict([[0.1, 0.2]])[0, 0])
