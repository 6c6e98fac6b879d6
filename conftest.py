"""The source's docstrings are tests too, but these modules load only where their library is."""

from importlib.util import find_spec

NEEDS = {
    "ngsolve": ["fem/solid/space.py", "fem/solid/kernel.py", "fem/solid/model.py"],
    "jax": ["surrogate/descent.py"],
}
collect_ignore = [
    f"src/ampturn/{path}" for name, paths in NEEDS.items() if not find_spec(name) for path in paths
]
