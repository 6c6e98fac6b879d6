"""From a file's keys to the core, in SI units."""

import math

from ampturn.design.core import Core, Steel
from ampturn.design.keys import CoreKeys
from ampturn.design.typed import Problems


def assemble_core(
    keys: CoreKeys, steel: Steel, outer_radius_m: float, metres: float, problems: Problems
) -> Core:
    """The core, round windings that reach to `outer_radius_m`."""

    def refuse(key: str, why: str) -> None:
        if getattr(keys, key) is not None:
            problems.add("core", key, f"does not apply {why}. Remove it.")

    def need(key: str, other: str = "") -> float:
        if getattr(keys, key) is None:
            problems.add("core", key, f"is missing. Add it{other}.")
        return (getattr(keys, key) or math.nan) * metres

    round_limb = keys.limb_diameter is not None or (keys.limb_width or keys.limb_depth) is None
    if round_limb:
        width = depth = need("limb_diameter", ", or limb_width and limb_depth")
        refuse("limb_width", "beside limb_diameter")
        refuse("limb_depth", "beside limb_diameter")
        refuse("limb_corner_radius", "beside limb_diameter")
    else:
        width, depth = need("limb_width"), need("limb_depth")
    corner = (keys.limb_corner_radius or 0.0) * metres
    if corner > min(width, depth) / 2 * (1 + 1e-9):
        problems.add(
            "core", "limb_corner_radius", "must be at most half of the limb's lesser size."
        )

    shell = keys.type == "single-phase-shell"
    if shell:
        refuse("limb_pitch", "to a shell core, which takes window_width")
    if shell or (keys.limb_pitch is None and keys.window_width is not None):
        window = need("window_width")
    else:
        window = need("limb_pitch", ", or window_width") - width
        if keys.window_width and abs(keys.window_width * metres - window) > 1e-3 * window:
            refuse("window_width", "beside a limb_pitch that gives another width")

    return_limb = return_window = 0.0
    if shell or keys.type == "five-limb":
        return_limb = (keys.return_limb_width or keys.yoke_height) * metres
        return_window = window if shell else window - (outer_radius_m - width / 2)
    elif keys.type:
        refuse("return_limb_width", f"to a {keys.type} core")
    if keys.type == "five-limb" and keys.return_window_width:
        return_window = keys.return_window_width * metres
    elif keys.type:
        refuse("return_window_width", f"to a {keys.type} core")

    return Core(
        type=keys.type or "single-phase-shell",
        round_limb=round_limb,
        limb_width_m=width,
        limb_depth_m=depth,
        window_height_m=keys.window_height * metres,
        window_width_m=window,
        yoke_height_m=keys.yoke_height * metres,
        return_limb_width_m=return_limb,
        return_window_width_m=return_window,
        steel=steel,
        stacking_factor=keys.stacking_factor,
        limb_corner_m=corner,
    )
