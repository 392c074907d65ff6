"""Write the tables of the guide to departure times, from a simulated storm.

Run `python -m tools.made_up_survey` after a change to the scenario "coast".
"""

import numpy as np

import iohmm_evac as ie
from iohmm_evac.simulation.phones import phone_data
from iohmm_evac.simulation.scenario import ER
from tools.execute import ROOT

FOLDER = ROOT / "nbs" / "guide" / "departures"


def main() -> None:
    storm = ie.simulate("coast", households=1_200)
    _, households, forecasts, orders = phone_data(storm)
    gone = storm.states >= ER
    answers = households[["device", "county", "zone"]].rename(columns={"device": "household"})
    answers["vehicle"] = np.where(households["vehicle"], "yes", "no")
    answers["left_at"] = storm.scenario.times[gone.argmax(axis=1)].where(gone.any(axis=1))
    first = forecasts["issued"] == storm.scenario.times[0]
    forecasts.loc[first, "issued"] -= np.timedelta64(4, "h")  # to be known in the first step
    forecasts["gales"] = forecasts["gales"].round(2)
    for name, table in {"answers": answers, "forecasts": forecasts, "orders": orders}.items():
        table.to_csv(FOLDER / f"{name}.csv", index=False, date_format="%Y-%m-%d %H:%M")


if __name__ == "__main__":
    main()
