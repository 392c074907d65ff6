project:
  type: website
  output-dir: _site
  render:
    - index.qmd
    - nbs/**/*.ipynb
    - nbs/**/*.qmd
  resources:
    - /site/fonts/
    - /CITATION.cff
    - /LICENSE
  post-render: [tools/finish.py, tools/search_index.py]

execute:
  enabled: false
ipynb-filters:
  - tools/pages.py
bibliography: [nbs/references.bib, nbs/chapter/references.bib]

format:
  html:
    theme: [default, site/theme.scss]
    css: site/fonts.css
    include-after-body: [site/search.html, site/keyboard.html]
    lightbox: true
    html-math-method: mathml
    toc: true
    code-overflow: scroll
    tbl-colwidths: false

website:
  title: iohmm-evac
  page-navigation: true
  search: true
  page-footer: "iohmm-evac is under the MIT licence. [How to cite it](/index.qmd#licence-and-citation)."
  sidebar:
    style: docked
    collapse-level: 1
    contents:
      - text: Start
        href: index.qmd
      - section: Getting started
        contents:
          - nbs/guide/first-fit.ipynb
          - nbs/guide/believing.ipynb
          - nbs/guide/paper.ipynb
      - nbs/guide/how-to.qmd
      - section: Field examples
        contents:
          - nbs/guide/departures.ipynb
          - nbs/guide/phones.ipynb
          - nbs/guide/survey.ipynb
          - nbs/guide/clinic.ipynb
          - nbs/guide/track.ipynb
          - nbs/guide/planning.ipynb
      - section: Richer models
        contents:
          - nbs/guide/groups.ipynb
          - nbs/guide/classes.ipynb
          - nbs/guide/trait.ipynb
          - nbs/guide/dwell.ipynb
      - section: Five lessons in judging a fit
        contents:
          - nbs/diagnostics/decoding.ipynb
          - nbs/diagnostics/alignment.ipynb
          - nbs/diagnostics/recovery.ipynb
          - nbs/diagnostics/metrics.ipynb
          - nbs/report/reports.ipynb
      - section: Reference
        contents:
          - nbs/reference/files.qmd
          - nbs/reference/model-file.qmd
          - nbs/reference/richer-models.qmd
          - nbs/reference/claims.qmd
          - nbs/reference/warnings.qmd
          - nbs/reference/commands.qmd
          - nbs/reference/python.ipynb
          - nbs/reference/recipe.qmd
          - nbs/reference/scenarios.qmd
          - nbs/reference/cluster.qmd
          - nbs/reference/bundles.qmd
          - nbs/reference/other-packages.qmd
          - nbs/reference/glossary.qmd
          - nbs/reference/evidence.ipynb
          - nbs/reference/performance.ipynb
      - section: Chapter
        contents:
          - nbs/chapter/01-question.ipynb
          - nbs/chapter/02-model.ipynb
          - nbs/chapter/03-storms.ipynb
          - nbs/chapter/04-states.ipynb
          - nbs/chapter/05-intervals.ipynb
          - nbs/chapter/06-feedback.ipynb
          - nbs/chapter/07-advice.ipynb
          - nbs/chapter/08-checks.ipynb
          - nbs/chapter/09-phones.ipynb
          - nbs/chapter/10-irma.ipynb
          - nbs/chapter/11-shelters.ipynb
          - nbs/chapter/12-conclusion.ipynb
      - section: The method and its source code
        contents:
          - nbs/tour.ipynb
          - section: "Errors, warnings and files"
            contents:
              - nbs/common/errors.ipynb
              - nbs/common/warnings.ipynb
              - nbs/common/display.ipynb
              - nbs/common/files.ipynb
          - section: "Data: tables, dates and panels"
            contents:
              - nbs/data/columns.ipynb
              - nbs/data/file_formats.ipynb
              - nbs/data/readers.ipynb
              - nbs/data/dates.ipynb
              - nbs/data/time_grid.ipynb
              - nbs/data/running_inputs.ipynb
              - nbs/data/design_matrix.ipynb
              - nbs/data/panel.ipynb
              - nbs/data/scaling.ipynb
          - section: "Records: from pings to a panel"
            contents:
              - nbs/records/recipe.ipynb
              - nbs/records/steps.ipynb
              - nbs/records/joins.ipynb
              - nbs/records/events.ipynb
              - nbs/records/positions.ipynb
              - nbs/records/aggregation.ipynb
          - section: "Parallel work"
            contents:
              - nbs/parallel/executor.ipynb
              - nbs/parallel/dask.ipynb
              - nbs/parallel/replication.ipynb
          - section: "Kernels: the compiled loops"
            contents:
              - nbs/kernels/simd.ipynb
              - nbs/kernels/multinomial_logit.ipynb
              - nbs/kernels/forward_backward.ipynb
              - nbs/kernels/matrix_exponential.ipynb
              - nbs/kernels/fused_pass.ipynb
              - nbs/kernels/score_variance.ipynb
              - nbs/kernels/peers.ipynb
              - nbs/kernels/compiling.ipynb
          - section: "Families of distributions"
            contents:
              - nbs/families/family.ipynb
              - nbs/families/discrete.ipynb
              - nbs/families/continuous.ipynb
              - nbs/families/circular.ipynb
              - nbs/families/multivariate.ipynb
              - nbs/families/mixture.ipynb
              - nbs/families/zero_inflation.ipynb
              - nbs/families/registry.ipynb
          - section: "Model: states, moves and outputs"
            contents:
              - nbs/model/model_file.ipynb
              - nbs/model/specification.ipynb
              - nbs/model/component.ipynb
              - nbs/model/transitions.ipynb
              - nbs/model/initial.ipynb
              - nbs/model/continuous_time.ipynb
              - nbs/model/emissions.ipynb
              - nbs/model/memory.ipynb
              - nbs/model/mixtures.ipynb
              - nbs/model/penalties.ipynb
              - nbs/model/graph.ipynb
              - nbs/model/parameters.ipynb
              - nbs/model/symmetry.ipynb
              - nbs/model/validation.ipynb
              - nbs/model/capacity.ipynb
              - nbs/model/model_frame.ipynb
              - nbs/model/peers.ipynb
              - nbs/model/sampler.ipynb
          - section: "Likelihood: E-step and information"
            contents:
              - nbs/likelihood/recursions.ipynb
              - nbs/likelihood/blocks.ipynb
              - nbs/likelihood/constraints.ipynb
              - nbs/likelihood/e_step.ipynb
              - nbs/likelihood/information.ipynb
              - nbs/likelihood/likelihood.ipynb
              - nbs/likelihood/posterior.ipynb
              - nbs/likelihood/nodes.ipynb
              - nbs/likelihood/adaptive.ipynb
          - section: "Estimation: starts, EM and standard errors"
            contents:
              - nbs/estimation/data_checks.ipynb
              - nbs/estimation/em.ipynb
              - nbs/estimation/degeneracy.ipynb
              - nbs/estimation/marginal_likelihood.ipynb
              - nbs/estimation/quadrature.ipynb
              - nbs/estimation/starting_values.ipynb
              - nbs/estimation/penalised_search.ipynb
              - nbs/estimation/maxima.ipynb
              - nbs/estimation/split_merge.ipynb
              - nbs/estimation/multistart.ipynb
              - nbs/estimation/trait_search.ipynb
              - nbs/estimation/estimands.ipynb
              - nbs/estimation/standard_errors.ipynb
              - nbs/estimation/results.ipynb
              - nbs/estimation/estimator.ipynb
          - section: "Prediction: effects, forecasts and what-ifs"
            contents:
              - nbs/prediction/filter.ipynb
              - nbs/prediction/interventions.ipynb
              - nbs/prediction/conditions.ipynb
              - nbs/prediction/outputs.ipynb
              - nbs/prediction/effects.ipynb
              - nbs/prediction/sojourn.ipynb
              - nbs/prediction/futures.ipynb
              - nbs/prediction/forecasts.ipynb
              - nbs/prediction/follow_up.ipynb
              - nbs/prediction/counterfactuals.ipynb
          - section: "Simulation: the storm"
            contents:
              - nbs/simulation/scenario.ipynb
              - nbs/simulation/storm.ipynb
              - nbs/simulation/households.ipynb
              - nbs/simulation/phones.ipynb
              - nbs/simulation/measures.ipynb
          - section: "Diagnostics: the other checks"
            contents:
              - nbs/diagnostics/monte_carlo.ipynb
              - nbs/diagnostics/dml.ipynb
              - nbs/diagnostics/bootstrap.ipynb
              - nbs/diagnostics/identifiability.ipynb
              - nbs/diagnostics/pseudo_residuals.ipynb
              - nbs/diagnostics/residuals.ipynb
              - nbs/diagnostics/backtest.ipynb
              - nbs/diagnostics/comparison.ipynb
              - nbs/diagnostics/score_tests.ipynb
              - nbs/diagnostics/checks.ipynb
              - nbs/diagnostics/specification.ipynb
              - nbs/diagnostics/claims.ipynb
              - nbs/diagnostics/rivals.ipynb
              - nbs/diagnostics/mending.ipynb
              - nbs/diagnostics/sensitivity.ipynb
              - nbs/diagnostics/assessment.ipynb
          - section: "Storage: bundles on disk"
            contents:
              - nbs/storage/bundles.ipynb
              - nbs/storage/fits.ipynb
          - section: "Report: figures and tables"
            contents:
              - nbs/report/style.ipynb
              - nbs/report/tables.ipynb
              - nbs/report/estimates.ipynb
              - nbs/report/diagnostic_plots.ipynb
              - nbs/report/prediction_plots.ipynb
              - nbs/report/page.ipynb
          - section: "Workflows: the public functions"
            contents:
              - nbs/workflows/cluster.ipynb
              - nbs/workflows/fit.ipynb
              - nbs/workflows/decode.ipynb
              - nbs/workflows/sample.ipynb
              - nbs/workflows/validate.ipynb
              - nbs/workflows/check.ipynb
              - nbs/workflows/whatif.ipynb
              - nbs/workflows/datasets.ipynb
          - section: "Command line"
            contents:
              - nbs/cli/arguments.ipynb
              - nbs/cli/commands.ipynb
              - nbs/cli/main.ipynb
          - section: "Testing: examples for these pages"
            contents:
              - nbs/testing/examples.ipynb
      - nbs/contributing.qmd
