"""Every family's recipe: ours, and where a paper has one, the paper's to the letter."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any, get_origin

from ampturn.errors import InputError, check_range, require
from ampturn.results import Array
from ampturn.surrogate.coding import Coding, InputCode, OutputCode, encode
from ampturn.surrogate.data import Dataset
from ampturn.surrogate.gaussian import GaussianSettings
from ampturn.surrogate.network import MAX_PARAMETERS, Network, NetworkSettings
from ampturn.surrogate.polynomial import PolynomialSettings
from ampturn.surrogate.regressor import Job, Regressor, check_choice
from ampturn.surrogate.trees import BoostingSettings, ForestSettings

_LEAST_SHARE = 0.5
"""Of a fit's time, what its regressor still gets when the PCA of wide data has used it up."""


@dataclass(frozen=True, eq=False)
class Member:
    """One fitted family, from a user's inputs to their outputs."""

    family: str
    input_code: InputCode
    regressor: Regressor
    output_code: OutputCode

    def __call__(self, inputs: Array) -> Array:
        return self.output_code(self.regressor(self.input_code(inputs)))

    @property
    def summary(self) -> dict[str, Any]:
        code = self.output_code
        modes = len(code.basis) if code.basis.ndim == 2 else None
        return {
            "family": self.family,
            "modes": modes,
            "scaling": code.transform,
        } | self.regressor.summary


@dataclass(frozen=True)
class Recipe:
    family: str
    settings: Any
    """A frozen dataclass of hyperparameters."""
    coding: Coding

    def changed(self, **options: Any) -> Recipe:
        """With other values for fields of the settings or the coding."""
        typed = {name: self.typed(name, value) for name, value in options.items()}
        settings, coding = (
            replace(part, **{name: typed[name] for name in typed.keys() & vars(part).keys()})
            for part in (self.settings, self.coding)
        )
        return Recipe(self.family, settings, coding)

    def typed(self, name: str, value: Any) -> Any:
        """An option's value as its field's type. Text is read as typed: `63,126` or `none`."""
        from pydantic import TypeAdapter, ValidationError

        types: dict[str, Any] = {f.name: f.type for f in fields(self.settings) + fields(Coding)}
        if name not in types:
            raise InputError(
                f"The family {self.family} has no option {name!r}. It has {', '.join(types)}."
            )
        given = value
        if get_origin(types[name]) is tuple and isinstance(value, str | int | float):
            given = str(value).strip("[]()").split(",")
        elif value == "none" and types[name] is not str:
            given = None
        try:
            return TypeAdapter(types[name]).validate_python(given)
        except ValidationError as error:
            raise InputError(f"{name} is {value!r}. {error.errors()[0]['msg']}.") from error

    def fit(self, data: Dataset, job: Job) -> Member:
        least_s = _LEAST_SHARE * max(job.left_s, 0)
        input_code, output_code, targets = encode(data, self.coding)
        job = replace(job.at_least(least_s), groups=data.groups)
        fit = (
            _fit_network if isinstance(self.settings, NetworkSettings) else type(self.settings).fit
        )
        regressor = fit(self.settings, input_code(data.inputs), targets, job)
        if isinstance(regressor, Network):  # its single precision gains nothing from double
            output_code = output_code.single()
        return Member(self.family, input_code, regressor, output_code)


def _fit_network(settings: NetworkSettings, features: Array, targets: Array, job: Job) -> Regressor:
    count = settings.parameters(features.shape[1], targets.shape[1])
    check_range("The number of parameters", count, 1, MAX_PARAMETERS)
    require("jax", "learn")
    from ampturn.surrogate.descent import fit_network

    return fit_network(settings, features, targets, job)


_INRUSH_RATES = (9.28e-4, 7.37e-4, 3.24e-5, 7.07e-6)
_INRUSH_TRAINING = NetworkSettings(
    learning_rate=_INRUSH_RATES[0],
    decay=tuple(rate / _INRUSH_RATES[0] for rate in _INRUSH_RATES),
    epsilon=1e-7,
    loss="mae",
    batch_size=64,
    epochs=10_000,
    patience=None,
)
_INRUSH_CODING = Coding("none", modes=300, warp=False)
_STRESS_CODING = Coding("range", tolerance=3e-4, max_modes=128, direct_outputs=32, warp=False)

# The inrush paper's text gives no widths. With 4 inputs and 300 modes, these have exactly its
# 524,140 and 188,048 parameters.
_DNN = replace(_INRUSH_TRAINING, hidden=(128, 64, 256, 512, 512, 128))
_CNN = replace(_INRUSH_TRAINING, hidden=(16,), channels=(68, 17, 61))

PAPER_RECIPES = {
    recipe.family: recipe
    for recipe in (
        Recipe("ann", NetworkSettings(epochs=10_000), _STRESS_CODING),
        Recipe("dnn", _DNN, _INRUSH_CODING),
        Recipe("cnn", _CNN, _INRUSH_CODING),
        Recipe("random-forest", ForestSettings(), _INRUSH_CODING),
        Recipe("xgboost", BoostingSettings(), _INRUSH_CODING),
    )
}

_NETWORK_CODING = Coding(roots=True, tolerance=3e-4, max_modes=128, direct_outputs=32)
_TREE_CODING = Coding(tolerance=3e-3, max_modes=32, warp=False)
_UNPENALISED = BoostingSettings(learning_rate=0.05, gamma=0, reg_alpha=0, whiten=True)

RECIPES = {
    recipe.family: recipe
    for recipe in (
        Recipe("polynomial", PolynomialSettings(), Coding()),
        Recipe("gp", GaussianSettings(), Coding()),
        Recipe(
            "ann",
            NetworkSettings(decay=(1, 0.3, 0.1, 0.01), refined=True),
            replace(_NETWORK_CODING, tolerance=3e-5),
        ),
        Recipe("random-forest", ForestSettings(), _TREE_CODING),
        Recipe("xgboost", _UNPENALISED, _TREE_CODING),
        Recipe("dnn", replace(_DNN, epochs=None, steps=10_000, refined=True), _NETWORK_CODING),
        Recipe("cnn", replace(_CNN, epochs=None, steps=20_000, refined=True), _NETWORK_CODING),
    )
}
FAMILIES = ("auto", *RECIPES)


def recipe_for(family: str, paper: bool = False, **options: Any) -> Recipe:
    check_choice("family", family, FAMILIES)
    known = PAPER_RECIPES if paper else RECIPES
    if family not in known:
        raise InputError(
            f"The family {family} takes no {'paper recipe' if paper else 'options'}. "
            f"Choose one of {', '.join(known)}."
        )
    return known[family].changed(**options)


def parse_options(family: str, settings: Iterable[str]) -> dict[str, Any]:
    """Options from texts such as `hidden=63,126`."""
    pairs = [text.partition("=")[::2] for text in settings]
    named = {name.strip().lower().replace("-", "_"): value.strip().lower() for name, value in pairs}
    return {name: recipe_for(family).typed(name, value) for name, value in named.items()}
