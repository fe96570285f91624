-- One row for each measured setting, k and source. Figures for a slice, or from before rows were added, are left out.
{% import "macros/dialect.jinja" as sql %}
SELECT
  {{ sql.setting_columns("s") }}, b.k, b.source, b.nudge, b.n_rows, b.n_draws,
  b.jaccard_mean, b.jaccard_low, b.jaccard_high, b.output_change, b.n_failed, b.note,
  {{ sql.last_setting_columns("s") }}
FROM ls_sweep_settings AS s
{{ sql.JOIN }} ls_sweeps AS w ON w.id = s.sweep_id
{{ sql.JOIN }} ls_robustness AS b ON b.sweep_id = s.sweep_id AND b.setting_id = s.setting_id AND b.n_chosen = w.n_rows
