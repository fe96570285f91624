-- One row for each setting, seed and row: how far its job has come.
{% import "macros/dialect.jinja" as sql %}
SELECT
  {{ sql.setting_columns("s") }}, e.seed, r.row_id,
  CAST('done' AS TEXT) AS state, CAST(x.attempts AS INTEGER) AS attempts, CAST(NULL AS TEXT) AS error,
  {{ sql.last_setting_columns("s") }}
FROM ls_sweep_settings AS s
{{ sql.JOIN }} ls_series AS e ON e.setting_id = s.setting_id
{{ sql.JOIN }} ls_rows AS r ON r.sweep_id = s.sweep_id
{{ sql.JOIN }} ls_results AS x ON x.series_id = e.id AND x.position = r.position
UNION ALL
SELECT {{ sql.setting_columns("s") }}, e.seed, r.row_id, q.state, q.attempts, q.error, {{ sql.last_setting_columns("s") }}
FROM ls_sweep_settings AS s
{{ sql.JOIN }} ls_series AS e ON e.setting_id = s.setting_id
{{ sql.JOIN }} ls_open_jobs AS q ON q.series_id = e.id
{{ sql.JOIN }} ls_rows AS r ON r.sweep_id = s.sweep_id AND r.position >= q.start AND r.position < q.stop
