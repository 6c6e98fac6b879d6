"""Loads an export in transformer-thermal-model, and prints the top oil's rise at half load."""

import json
import sys
from pathlib import Path


def top_oil_rise_k(data):
    import numpy as np
    import pandas as pd
    from transformer_thermal_model import schemas, transformer
    from transformer_thermal_model.cooler import CoolerType
    from transformer_thermal_model.model import Model

    times, half = pd.date_range("2020-01-01", periods=200, freq="h"), np.full(200, 0.5)
    common = {"datetime_index": times, "ambient_temperature_profile": 0 * half}
    if "load_loss" in data:
        specs = schemas.UserTransformerSpecifications(**data)
        unit = transformer.PowerTransformer(user_specs=specs, cooling_type=CoolerType.ONAN)
        profile = schemas.InputProfile.create(load_profile=half * specs.nom_load_sec_side, **common)
    else:
        specs = schemas.UserThreeWindingTransformerSpecifications(**data)
        unit = transformer.ThreeWindingTransformer(user_specs=specs, cooling_type=CoolerType.ONAN)
        profile = schemas.ThreeWindingInputProfile.create(
            load_profile_high_voltage_side=half * specs.hv_winding.nom_load,
            load_profile_middle_voltage_side=half * specs.mv_winding.nom_load,
            load_profile_low_voltage_side=0 * half,
            **common,
        )
    return Model(temperature_profile=profile, transformer=unit).run().top_oil_temp_profile.iloc[-1]


if __name__ == "__main__":
    print(top_oil_rise_k(json.loads(Path(sys.argv[1]).read_text())))
