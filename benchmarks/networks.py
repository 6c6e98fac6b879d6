"""Both papers' networks: training against Keras, and prediction against Keras and ONNX Runtime.

    python benchmarks/networks.py [PYTHON_WITH_TENSORFLOW | --no-keras]

Keras runs in a process of its own, on JAX here and on TensorFlow in the other Python if one is
given. Both sides train the same layers, loss, optimiser and batch on the same numbers, and the
stress network is validated after each epoch. An epoch's time leaves out compiling.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np

CASES = {  # inputs, hidden layers, outputs, cases, batch, loss, whether validated, epochs timed
    "ann": (6, (1995,), 21, 2240, 32, "mse", True, 20),
    "dnn": (4, (128, 64, 256, 512, 512, 128), 300, 480, 64, "mae", False, 40),
    "cnn": (4, (16,), 300, 480, 64, "mae", False, 40),
}


def best_s(call, number=1, repeat=5):
    return min(timeit.repeat(call, number=number, repeat=repeat)) / number


def data(family):
    inputs, _, outputs, cases, *_ = CASES[family]
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (cases, inputs))
    return x, np.sin(x @ rng.normal(size=(inputs, outputs)))


def timed_training(train, epochs):
    """Seconds to compile and run one epoch, then seconds an epoch."""
    start = time.perf_counter()
    train(1)
    first_s = time.perf_counter() - start
    return {"first_s": first_s, "epoch_s": best_s(lambda: train(epochs), repeat=2) / epochs}


def time_keras(family):
    import keras
    from keras import layers

    inputs, hidden, outputs, _, batch, loss, validated, epochs = CASES[family]
    stack = [keras.Input((inputs,)), *(layers.Dense(width, "relu") for width in hidden)]
    if family == "cnn":
        stack.append(layers.Reshape((16, 1)))
        for channels in (68, 17, 61):
            stack += [layers.Conv1D(channels, 2, activation="relu"), layers.MaxPool1D(2, 1)]
        stack.append(layers.Flatten())
    model = keras.Sequential([*stack, layers.Dense(outputs)])
    model.compile("adam", loss)
    x, y = (values.astype(np.float32) for values in data(family))
    options = {"validation_split": 1 / 7, "validation_batch_size": len(x)} if validated else {}
    result = timed_training(lambda n: model.fit(x, y, batch, n, verbose=0, **options), epochs)
    result["one_s"] = best_s(lambda: model.predict(x[:1], verbose=0), repeat=8)
    return result | {"parameters": model.count_params()}


def run_keras(python, backend):
    environment = os.environ | {"KERAS_BACKEND": backend, "TF_CPP_MIN_LOG_LEVEL": "3"}
    command = [python, __file__, "--keras"]
    return json.loads(subprocess.check_output(command, env=environment, stderr=subprocess.DEVNULL))


def time_ours(family):
    from ampturn.surrogate import Dataset, fit
    from ampturn.surrogate.descent import fit_network
    from ampturn.surrogate.families import recipe_for
    from ampturn.surrogate.regressor import Job

    x, y = data(family)

    def train(epochs):
        return fit_network(recipe_for(family, paper=True, epochs=epochs).settings, x, y, Job())

    import ampturn.surrogate.descent  # noqa: F401  (as for Keras, the import is not timed)

    result = timed_training(train, CASES[family][-1])
    cases = Dataset.of(x, y)
    model = fit(cases, family, test=cases, paper=True, epochs=100, modes=0)
    result["one_s"] = best_s(lambda: model.predict(x[:1]), number=200)
    return result | {"parameters": model.members[0].summary["parameters"]}, model


def against_onnx_runtime(family, model):
    import onnxruntime

    from ampturn.surrogate.exchange.onnx_file import export_onnx
    from ampturn.workers import core_count

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = core_count()
    with tempfile.TemporaryDirectory() as folder:
        export_onnx(model, Path(folder, "model.onnx"))
        session = onnxruntime.InferenceSession(Path(folder, "model.onnx"), options)
    for samples in (1, 100, 1000, 10_000):
        x = np.resize(data(family)[0], (samples, CASES[family][0]))
        feed, number = {"inputs": x.astype(np.float32)}, max(1, 500 // samples)
        np.testing.assert_allclose(model.predict(x), session.run(None, feed)[0], atol=1e-4)
        time.sleep(0.15)  # each library's threads spin for a while after a call
        ours = best_s(lambda x=x: model.predict(x), number)
        time.sleep(0.15)
        theirs = best_s(lambda feed=feed: session.run(None, feed), number)
        print(
            f"  {samples:>6} samples: {1e3 * ours:.3g} ms, ONNX Runtime {1e3 * theirs:.3g} ms "
            f"({theirs / ours:.2f} times ours)"
        )


def main(tensorflow_python=None):
    peers = {} if tensorflow_python == "--no-keras" else {"JAX": run_keras(sys.executable, "jax")}
    if peers and tensorflow_python:
        peers["TensorFlow"] = run_keras(tensorflow_python, "tensorflow")
    for family in CASES:
        ours, model = time_ours(family)
        print(
            f"{family}, {ours['parameters']:,} parameters: {1e3 * ours['epoch_s']:.3g} ms an "
            f"epoch, first epoch {ours['first_s']:.2f} s, one sample {1e6 * ours['one_s']:.3g} us"
        )
        for backend, results in peers.items():
            theirs = results[family]
            assert theirs["parameters"] == ours["parameters"]
            print(
                f"  Keras on {backend}: {1e3 * theirs['epoch_s']:.3g} ms an epoch "
                f"({theirs['epoch_s'] / ours['epoch_s']:.2f} times ours), "
                f"first epoch {theirs['first_s']:.2f} s, one sample {1e3 * theirs['one_s']:.3g} ms "
                f"({theirs['one_s'] / ours['one_s']:.0f} times ours)"
            )
        against_onnx_runtime(family, model)


if __name__ == "__main__":
    if sys.argv[1:] == ["--keras"]:
        print(json.dumps({family: time_keras(family) for family in CASES}))
    else:
        main(*sys.argv[1:])
