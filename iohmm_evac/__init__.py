"""Input-output hidden Markov models, with the checks that say whether a fit can be believed."""

__version__ = "2.0.0"

from typing import TYPE_CHECKING

from iohmm_evac._lazy import lazy_names

if TYPE_CHECKING:
    from iohmm_evac.common.warnings import FitWarning as FitWarning
    from iohmm_evac.common.errors import InputError as InputError
    from iohmm_evac.diagnostics.backtest import backtest as backtest
    from iohmm_evac.diagnostics.bootstrap import bootstrap as bootstrap
    from iohmm_evac.diagnostics.comparison import compare as compare
    from iohmm_evac.diagnostics.comparison import wald_test as wald_test
    from iohmm_evac.diagnostics.dml import structural_dml as structural_dml
    from iohmm_evac.diagnostics.identifiability import diagnose_identifiability as diagnose_identifiability
    from iohmm_evac.diagnostics.metrics import compute_coverage as compute_coverage
    from iohmm_evac.diagnostics.metrics import compute_se_ratio as compute_se_ratio
    from iohmm_evac.diagnostics.metrics import performance_table as performance_table
    from iohmm_evac.diagnostics.monte_carlo import Study as Study
    from iohmm_evac.diagnostics.monte_carlo import run_monte_carlo as run_monte_carlo
    from iohmm_evac.diagnostics.residuals import diagnose_residuals as diagnose_residuals
    from iohmm_evac.diagnostics.specification import diagnose_specification as diagnose_specification
    from iohmm_evac.estimation.results import Fit as Fit
    from iohmm_evac.model.model_frame import make_panel as make_panel
    from iohmm_evac.model.parameters import FitParameters as FitParameters
    from iohmm_evac.model.specification import Model as Model
    from iohmm_evac.prediction.effects import marginal_effects as marginal_effects
    from iohmm_evac.prediction.effects import random_effects as random_effects
    from iohmm_evac.prediction.effects import transition_probabilities as transition_probabilities
    from iohmm_evac.prediction.forecasts import forecast as forecast
    from iohmm_evac.prediction.outputs import output_curves as output_curves
    from iohmm_evac.prediction.sojourn import curves as curves
    from iohmm_evac.prediction.sojourn import rates as rates
    from iohmm_evac.prediction.sojourn import sojourn as sojourn
    from iohmm_evac.simulation.households import Simulation as Simulation
    from iohmm_evac.simulation.measures import planners_measures as planners_measures
    from iohmm_evac.storage.bundles import load_simulation as load_simulation
    from iohmm_evac.storage.bundles import load_study as load_study
    from iohmm_evac.storage.bundles import save_simulation as save_simulation
    from iohmm_evac.storage.bundles import save_study as save_study
    from iohmm_evac.storage.fits import load_fit as load_fit
    from iohmm_evac.storage.fits import save_fit as save_fit
    from iohmm_evac.workflows.check import check as check
    from iohmm_evac.workflows.datasets import demo as demo
    from iohmm_evac.workflows.datasets import prepare as prepare
    from iohmm_evac.workflows.datasets import simulate as simulate
    from iohmm_evac.workflows.decode import decode as decode
    from iohmm_evac.workflows.decode import score as score
    from iohmm_evac.workflows.fit import fit as fit
    from iohmm_evac.workflows.fit import select as select
    from iohmm_evac.workflows.sample import sample as sample
    from iohmm_evac.workflows.validate import diagnose_recovery as diagnose_recovery
    from iohmm_evac.workflows.validate import validate as validate
    from iohmm_evac.workflows.whatif import whatif as whatif

_HOMES = {
    "common.errors": "InputError",
    "common.warnings": "FitWarning",
    "diagnostics.backtest": "backtest",
    "diagnostics.bootstrap": "bootstrap",
    "diagnostics.comparison": "compare wald_test",
    "diagnostics.dml": "structural_dml",
    "diagnostics.identifiability": "diagnose_identifiability",
    "diagnostics.metrics": "compute_coverage compute_se_ratio performance_table",
    "diagnostics.monte_carlo": "Study run_monte_carlo",
    "diagnostics.residuals": "diagnose_residuals",
    "diagnostics.specification": "diagnose_specification",
    "estimation.results": "Fit",
    "model.model_frame": "make_panel",
    "model.parameters": "FitParameters",
    "model.specification": "Model",
    "prediction.effects": "marginal_effects random_effects transition_probabilities",
    "prediction.forecasts": "forecast",
    "prediction.outputs": "output_curves",
    "prediction.sojourn": "curves rates sojourn",
    "simulation.households": "Simulation",
    "simulation.measures": "planners_measures",
    "storage.bundles": "load_simulation load_study save_simulation save_study",
    "storage.fits": "load_fit save_fit",
    "workflows.check": "check",
    "workflows.datasets": "demo prepare simulate",
    "workflows.decode": "decode score",
    "workflows.fit": "fit select",
    "workflows.sample": "sample",
    "workflows.validate": "diagnose_recovery validate",
    "workflows.whatif": "whatif",
}
_NAMES, _find = lazy_names(__name__, _HOMES)

if not TYPE_CHECKING:
    __all__, __getattr__, __dir__ = _NAMES, _find, _NAMES.copy
