"""Input-output hidden Markov models, with the checks that say whether a fit can be believed."""

__version__ = "1.1.0"

from typing import TYPE_CHECKING

from iohmm_evac._lazy import lazy_names

if TYPE_CHECKING:
    from iohmm_evac.data.errors import FitWarning as FitWarning
    from iohmm_evac.data.errors import InputError as InputError
    from iohmm_evac.diagnostics.bootstrap import bootstrap as bootstrap
    from iohmm_evac.diagnostics.dml import structural_dml as structural_dml
    from iohmm_evac.diagnostics.identifiability import diagnose_identifiability as diagnose_identifiability
    from iohmm_evac.diagnostics.metrics import compute_coverage as compute_coverage
    from iohmm_evac.diagnostics.metrics import compute_se_ratio as compute_se_ratio
    from iohmm_evac.diagnostics.metrics import performance_table as performance_table
    from iohmm_evac.diagnostics.monte_carlo import Study as Study
    from iohmm_evac.diagnostics.monte_carlo import run_monte_carlo as run_monte_carlo
    from iohmm_evac.diagnostics.comparison import compare as compare
    from iohmm_evac.diagnostics.comparison import wald_test as wald_test
    from iohmm_evac.diagnostics.residuals import diagnose_residuals as diagnose_residuals
    from iohmm_evac.diagnostics.specification import diagnose_specification as diagnose_specification
    from iohmm_evac.prediction.effects import marginal_effects as marginal_effects
    from iohmm_evac.prediction.effects import transition_probabilities as transition_probabilities
    from iohmm_evac.inference.result import Fit as Fit
    from iohmm_evac.model.parameters import FitParameters as FitParameters
    from iohmm_evac.model.preparation import make_panel as make_panel
    from iohmm_evac.model.specification import Model as Model
    from iohmm_evac.simulation.households import Simulation as Simulation
    from iohmm_evac.workflows.simulating import simulate as simulate
    from iohmm_evac.simulation.measures import planners_measures as planners_measures
    from iohmm_evac.storage.fits import load_fit as load_fit
    from iohmm_evac.storage.fits import save_fit as save_fit
    from iohmm_evac.storage.simulations import load_simulation as load_simulation
    from iohmm_evac.storage.simulations import save_simulation as save_simulation
    from iohmm_evac.storage.studies import load_study as load_study
    from iohmm_evac.storage.studies import save_study as save_study
    from iohmm_evac.workflows.asking import whatif as whatif
    from iohmm_evac.workflows.checking import check as check
    from iohmm_evac.workflows.demonstration import demo as demo
    from iohmm_evac.workflows.fitting import fit as fit
    from iohmm_evac.workflows.preparing import prepare as prepare
    from iohmm_evac.workflows.scoring import diagnose_recovery as diagnose_recovery
    from iohmm_evac.workflows.selecting import select as select
    from iohmm_evac.workflows.using import decode as decode
    from iohmm_evac.workflows.using import score as score
    from iohmm_evac.prediction.long_run import curves as curves
    from iohmm_evac.prediction.stays import rates as rates
    from iohmm_evac.prediction.stays import sojourn as sojourn
    from iohmm_evac.prediction.forecasts import forecast as forecast
    from iohmm_evac.workflows.validating import validate as validate

_HOMES = {
    "data.errors": "FitWarning InputError",
    "diagnostics.bootstrap": "bootstrap",
    "diagnostics.dml": "structural_dml",
    "diagnostics.identifiability": "diagnose_identifiability",
    "diagnostics.metrics": "compute_coverage compute_se_ratio performance_table",
    "diagnostics.monte_carlo": "Study run_monte_carlo",
    "diagnostics.comparison": "compare wald_test",
    "diagnostics.residuals": "diagnose_residuals",
    "diagnostics.specification": "diagnose_specification",
    "prediction.effects": "marginal_effects transition_probabilities",
    "inference.result": "Fit",
    "model.parameters": "FitParameters",
    "model.preparation": "make_panel",
    "model.specification": "Model",
    "simulation.households": "Simulation",
    "simulation.measures": "planners_measures",
    "storage.fits": "load_fit save_fit",
    "storage.simulations": "load_simulation save_simulation",
    "storage.studies": "load_study save_study",
    "workflows.asking": "whatif",
    "workflows.checking": "check",
    "workflows.demonstration": "demo",
    "workflows.fitting": "fit",
    "workflows.preparing": "prepare",
    "workflows.simulating": "simulate",
    "workflows.scoring": "diagnose_recovery",
    "workflows.selecting": "select",
    "workflows.using": "decode score",
    "prediction.long_run": "curves",
    "prediction.stays": "rates sojourn",
    "prediction.forecasts": "forecast",
    "workflows.validating": "validate",
}
_NAMES, _find = lazy_names(__name__, _HOMES)

if not TYPE_CHECKING:
    __all__, __getattr__, __dir__ = _NAMES, _find, _NAMES.copy
