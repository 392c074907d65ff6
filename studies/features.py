"""Do the intervals cover, in models that between them use every feature?

`make study-features` runs it. It resumes from the studies in output/studies/features.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import iohmm_evac as ie
from studies import feature_models, richer_models
from studies.search import TABLES

LOGS, REPLICATIONS = Path("output/studies/features"), 200


def main() -> None:
    rows = []
    for name, draw in (feature_models.CASES | richer_models.CASES).items():
        table, model, _ = draw(np.random.default_rng(0))
        fit = ie.fit(table, model)
        study = ie.validate(
            fit, table, replications=REPLICATIONS, output=LOGS / name, progress=True
        )
        print(name, study, sep="\n")
        coverage, ratio = (verdict.value for verdict in study.verdicts[:2])
        rows.append(
            {"model": name, "rows": len(table), "parameters": fit.n_parameters}
            | {"replications": REPLICATIONS, "failed": len(study.failures), "coverage": coverage}
            | {"lowest": study.table["coverage"].min(), "se_ratio": ratio}
        )
    pd.DataFrame(rows).round(4).to_csv(TABLES / "features.csv", index=False)


if __name__ == "__main__":
    main()
