"""Figures and tables."""

from typing import TYPE_CHECKING

from iohmm_evac._lazy import lazy_names

if TYPE_CHECKING:
    from iohmm_evac.report.diagnostic_plots import plot_backtest as plot_backtest
    from iohmm_evac.report.diagnostic_plots import plot_claims as plot_claims
    from iohmm_evac.report.diagnostic_plots import plot_coverage as plot_coverage
    from iohmm_evac.report.diagnostic_plots import plot_ll_trace as plot_ll_trace
    from iohmm_evac.report.diagnostic_plots import plot_residuals as plot_residuals
    from iohmm_evac.report.diagnostic_plots import plot_sensitivity as plot_sensitivity
    from iohmm_evac.report.diagnostic_plots import plot_specification as plot_specification
    from iohmm_evac.report.estimates import table as table
    from iohmm_evac.report.prediction_plots import plot_curves as plot_curves
    from iohmm_evac.report.prediction_plots import plot_effects as plot_effects
    from iohmm_evac.report.prediction_plots import plot_outputs as plot_outputs
    from iohmm_evac.report.prediction_plots import plot_sequence as plot_sequence
    from iohmm_evac.report.prediction_plots import plot_whatif as plot_whatif
    from iohmm_evac.report.recovery_plots import plot_parameter_recovery as plot_parameter_recovery
    from iohmm_evac.report.recovery_plots import plot_state_recovery_confusion as plot_state_recovery_confusion
    from iohmm_evac.report.style import save_figure as save_figure
    from iohmm_evac.report.tables import write_table as write_table

_HOMES = {
    "diagnostic_plots": "plot_backtest plot_claims plot_coverage plot_ll_trace plot_residuals plot_sensitivity plot_specification",
    "estimates": "table",
    "prediction_plots": "plot_curves plot_effects plot_outputs plot_sequence plot_whatif",
    "recovery_plots": "plot_parameter_recovery plot_state_recovery_confusion",
    "style": "save_figure",
    "tables": "write_table",
}
_NAMES, _find = lazy_names(__name__, _HOMES)

if not TYPE_CHECKING:
    __all__, __getattr__, __dir__ = _NAMES, _find, _NAMES.copy
