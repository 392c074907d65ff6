project:
  type: website
  output-dir: _site
  render:
    - index.qmd
    - nbs/**/*.ipynb
    - nbs/**/*.qmd
  resources:
    - site/fonts/
    - CITATION.cff
    - LICENSE
  post-render: tools/finish.py

execute:
  enabled: false
ipynb-filters:
  - tools/pages.py
bibliography: nbs/chapter/references.bib

format:
  html:
    theme: [default, site/theme.scss]
    css: site/fonts.css
    include-after-body: site/search.html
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
      - nbs/guide/how-to.qmd
      - section: Diagnostics
        contents:
          - nbs/diagnostics/decoding.ipynb
          - nbs/diagnostics/alignment.ipynb
          - nbs/diagnostics/recovery.ipynb
          - nbs/diagnostics/metrics.ipynb
          - nbs/report/reports.ipynb
      - section: Guide
        contents:
          - nbs/guide/wages.ipynb
          - nbs/guide/command-line.qmd
          - nbs/guide/believing.qmd
          - nbs/guide/phones.ipynb
          - nbs/guide/files.qmd
          - nbs/guide/cluster.qmd
          - nbs/guide/other-packages.qmd
          - nbs/guide/survey.ipynb
          - nbs/guide/clinic.qmd
          - nbs/guide/track.ipynb
      - section: When the plain model misleads
        contents:
          - nbs/guide/classes.ipynb
          - nbs/guide/trait.ipynb
          - nbs/guide/dwell.ipynb
          - nbs/guide/continuous.ipynb
      - section: Reference
        contents:
          - nbs/reference/commands.qmd
          - nbs/reference/model-file.qmd
          - nbs/reference/richer-models.qmd
          - nbs/reference/recipe.qmd
          - nbs/reference/scenarios.qmd
          - nbs/reference/warnings.qmd
          - nbs/reference/bundles.qmd
          - nbs/reference/python.ipynb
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
          - nbs/chapter/11-conclusion.ipynb
      - section: The model and its internals
        contents:
          - nbs/tour.ipynb
          - section: Data
            contents:
              - nbs/data/errors.ipynb
              - nbs/data/locks.ipynb
              - nbs/data/table.ipynb
              - nbs/data/text_files.ipynb
              - nbs/data/workbooks.ipynb
              - nbs/data/typed_tables.ipynb
              - nbs/data/shards.ipynb
              - nbs/data/reading.ipynb
              - nbs/data/values.ipynb
              - nbs/data/arguments.ipynb
              - nbs/data/dates.ipynb
              - nbs/data/clock.ipynb
              - nbs/data/grid.ipynb
              - nbs/data/timeline.ipynb
              - nbs/data/courses.ipynb
              - nbs/data/terms.ipynb
              - nbs/data/bases.ipynb
              - nbs/data/coding.ipynb
              - nbs/data/sequences.ipynb
              - nbs/data/panel.ipynb
              - nbs/data/summary.ipynb
              - nbs/data/display.ipynb
          - section: From records to a panel
            contents:
              - nbs/data/batches.ipynb
              - nbs/data/instants.ipynb
              - nbs/data/recipes.ipynb
              - nbs/data/places.ipynb
              - nbs/data/matching.ipynb
              - nbs/data/side_tables.ipynb
              - nbs/data/records.ipynb
              - nbs/data/step_summaries.ipynb
          - section: Kernels
            contents:
              - nbs/kernels/compiling.ipynb
              - nbs/kernels/vectors.ipynb
              - nbs/kernels/exponentials.ipynb
              - nbs/kernels/edges.ipynb
              - nbs/kernels/edge_regression.ipynb
              - nbs/kernels/matrix_exponential.ipynb
              - nbs/kernels/densities.ipynb
              - nbs/kernels/peer_walks.ipynb
          - section: Families
            contents:
              - nbs/model/softmax.ipynb
              - nbs/model/scaling.ipynb
              - nbs/model/family.ipynb
              - nbs/model/family_checks.ipynb
              - nbs/model/counts.ipynb
              - nbs/model/categories.ipynb
              - nbs/model/measurements.ipynb
              - nbs/model/bounded.ipynb
              - nbs/model/angles.ipynb
              - nbs/model/multivariate.ipynb
              - nbs/model/zeros.ipynb
              - nbs/model/families.ipynb
          - section: The model
            contents:
              - nbs/model/keys.ipynb
              - nbs/model/chain_keys.ipynb
              - nbs/model/outputs.ipynb
              - nbs/model/extensions.ipynb
              - nbs/model/specification.ipynb
              - nbs/model/naming.ipynb
              - nbs/model/component.ipynb
              - nbs/model/initial.ipynb
              - nbs/model/transitions.ipynb
              - nbs/model/stationary.ipynb
              - nbs/model/dwell.ipynb
              - nbs/model/rates.ipynb
              - nbs/model/emissions.ipynb
              - nbs/model/ordinal_outputs.ipynb
              - nbs/model/joint_outputs.ipynb
              - nbs/model/classes.ipynb
              - nbs/model/trait.ipynb
              - nbs/model/graph.ipynb
              - nbs/model/first_stays.ipynb
              - nbs/model/shares.ipynb
              - nbs/model/ties.ipynb
              - nbs/model/layout.ipynb
              - nbs/model/parameters.ipynb
              - nbs/model/spellings.ipynb
              - nbs/model/needs.ipynb
              - nbs/model/ranges.ipynb
              - nbs/model/known_states.ipynb
              - nbs/model/levels.ipynb
              - nbs/model/reuse.ipynb
              - nbs/model/preparation.ipynb
              - nbs/model/symmetry.ipynb
              - nbs/model/class_labels.ipynb
              - nbs/model/entries.ipynb
              - nbs/model/sampling.ipynb
              - nbs/model/row_tables.ipynb
              - nbs/model/examples.ipynb
          - section: The likelihood
            contents:
              - nbs/inference/recursions.ipynb
              - nbs/inference/executor.ipynb
              - nbs/inference/blocks.ipynb
              - nbs/kernels/sweeps.ipynb
              - nbs/kernels/strip_factors.ipynb
              - nbs/kernels/strip_sweeps.ipynb
              - nbs/kernels/strip_sums.ipynb
              - nbs/kernels/log_sweeps.ipynb
              - nbs/kernels/strip_paths.ipynb
              - nbs/kernels/score_variance.ipynb
              - nbs/kernels/path_sums.ipynb
              - nbs/inference/measuring.ipynb
              - nbs/inference/packing.ipynb
              - nbs/inference/coordinates.ipynb
              - nbs/inference/constraints.ipynb
              - nbs/inference/factors.ipynb
              - nbs/inference/smoothing.ipynb
              - nbs/inference/block_sums.ipynb
              - nbs/inference/expectation.ipynb
              - nbs/inference/sandwich.ipynb
              - nbs/inference/information.ipynb
              - nbs/inference/likelihood.ipynb
              - nbs/inference/posterior.ipynb
              - nbs/inference/totals.ipynb
              - nbs/inference/histories.ipynb
              - nbs/inference/memberships.ipynb
              - nbs/model/widening.ipynb
          - section: Fitting
            contents:
              - nbs/inference/partition.ipynb
              - nbs/inference/em.ipynb
              - nbs/inference/collapse.ipynb
              - nbs/inference/secants.ipynb
              - nbs/inference/quadrature.ipynb
          - section: The search
            contents:
              - nbs/inference/clustering.ipynb
              - nbs/inference/row_scores.ipynb
              - nbs/inference/labelling.ipynb
              - nbs/inference/differences.ipynb
              - nbs/inference/starts.ipynb
              - nbs/inference/maxima.ipynb
              - nbs/inference/screening.ipynb
              - nbs/inference/neighbours.ipynb
              - nbs/inference/angle_slopes.ipynb
              - nbs/inference/local_search.ipynb
              - nbs/inference/search.ipynb
              - nbs/inference/account.ipynb
              - nbs/inference/ladder.ipynb
          - section: From a maximum to a fit
            contents:
              - nbs/inference/estimability.ipynb
              - nbs/inference/extremes.ipynb
              - nbs/inference/flatness.ipynb
              - nbs/inference/health.ipynb
              - nbs/inference/penalty.ipynb
              - nbs/inference/counting.ipynb
              - nbs/inference/jackknife.ipynb
              - nbs/inference/uncertainty.ipynb
              - nbs/inference/reporting.ipynb
              - nbs/inference/result.ipynb
              - nbs/inference/continuing.ipynb
              - nbs/inference/finding.ipynb
              - nbs/inference/estimation.ipynb
          - section: One fit on a cluster
            contents:
              - nbs/inference/scheduler.ipynb
              - nbs/inference/remote.ipynb
              - nbs/inference/sharded_panel.ipynb
              - nbs/inference/surveying.ipynb
              - nbs/inference/opening.ipynb
          - section: Prediction
            contents:
              - nbs/prediction/boundaries.ipynb
              - nbs/prediction/delta_method.ipynb
              - nbs/prediction/feedback.ipynb
              - nbs/prediction/interventions.ipynb
              - nbs/prediction/follow_up.ipynb
              - nbs/prediction/questions.ipynb
              - nbs/prediction/overlap.ipynb
              - nbs/prediction/forecasts.ipynb
              - nbs/prediction/counterfactuals.ipynb
              - nbs/prediction/peers.ipynb
              - nbs/prediction/averaging.ipynb
              - nbs/prediction/conditions.ipynb
              - nbs/prediction/effects.ipynb
              - nbs/prediction/stays.ipynb
              - nbs/prediction/long_run.ipynb
          - section: Simulation
            contents:
              - nbs/simulation/scenario.ipynb
              - nbs/simulation/storm_tables.ipynb
              - nbs/simulation/storm.ipynb
              - nbs/simulation/roads.ipynb
              - nbs/simulation/households.ipynb
              - nbs/simulation/phones.ipynb
              - nbs/simulation/measures.ipynb
          - section: More diagnostics
            contents:
              - nbs/diagnostics/verdicts.ipynb
              - nbs/diagnostics/resuming.ipynb
              - nbs/diagnostics/workers.ipynb
              - nbs/diagnostics/cluster.ipynb
              - nbs/diagnostics/replication.ipynb
              - nbs/diagnostics/monte_carlo.ipynb
              - nbs/diagnostics/dml.ipynb
              - nbs/diagnostics/bootstrap.ipynb
              - nbs/diagnostics/identifiability.ipynb
              - nbs/diagnostics/refitting.ipynb
              - nbs/diagnostics/observation.ipynb
              - nbs/diagnostics/pseudo_residuals.ipynb
              - nbs/diagnostics/residuals.ipynb
              - nbs/diagnostics/nesting.ipynb
              - nbs/diagnostics/comparison.ipynb
          - section: Catching a wrong model
            contents:
              - nbs/diagnostics/score_tests.ipynb
              - nbs/diagnostics/alternatives.ipynb
              - nbs/diagnostics/explanations.ipynb
              - nbs/diagnostics/group_levels.ipynb
              - nbs/diagnostics/remedies.ipynb
              - nbs/diagnostics/inquiry.ipynb
              - nbs/diagnostics/findings.ipynb
              - nbs/diagnostics/specification.ipynb
              - nbs/diagnostics/sensitivity.ipynb
              - nbs/diagnostics/assessment.ipynb
          - section: Storage
            contents:
              - nbs/storage/files.ipynb
              - nbs/storage/folders.ipynb
              - nbs/storage/bundles.ipynb
              - nbs/storage/tables.ipynb
              - nbs/storage/simulations.ipynb
              - nbs/storage/pings.ipynb
              - nbs/storage/paths.ipynb
              - nbs/storage/formats.ipynb
              - nbs/storage/fits.ipynb
              - nbs/storage/studies.ipynb
          - section: Figures and tables
            contents:
              - nbs/report/style.ipynb
              - nbs/report/check_plots.ipynb
              - nbs/report/result_plots.ipynb
              - nbs/report/curve_plots.ipynb
              - nbs/report/specification_plots.ipynb
              - nbs/report/tables.ipynb
              - nbs/report/markup.ipynb
              - nbs/report/page.ipynb
          - section: Workflows
            contents:
              - nbs/workflows/simulating.ipynb
              - nbs/workflows/preparing.ipynb
              - nbs/workflows/spreading.ipynb
              - nbs/workflows/fitting.ipynb
              - nbs/workflows/joining.ipynb
              - nbs/workflows/using.ipynb
              - nbs/workflows/selecting.ipynb
              - nbs/workflows/scoring.ipynb
              - nbs/workflows/validating.ipynb
              - nbs/workflows/asking.ipynb
              - nbs/workflows/checking.ipynb
              - nbs/workflows/demonstration.ipynb
          - section: Command line
            contents:
              - nbs/cli/arguments.ipynb
              - nbs/cli/commands.ipynb
              - nbs/cli/main.ipynb
      - nbs/contributing.qmd
