-- One row for each finished job: what was explained, and how well the local model fits.
{% import "macros/dialect.jinja" as sql %}
SELECT
  {{ sql.setting_columns("s") }}, e.seed, r.row_id, r.label, r.prediction
  {%- for name in diagnostics %}, x.{{ name }}{% endfor %},
  CASE x.quality {% for level in quality %}WHEN {{ level.value }} THEN '{{ level.name | lower }}' {% endfor %}END AS quality,
  CASE WHEN {{ sql.is_among("s.method", methods_with_oracle) }} THEN
    CASE WHEN x.by_stock_lime THEN {{ sql.text(oracle_engine) }} ELSE {{ sql.text(fast_engine) }} END
  END AS engine,
  x.samples_used, {{ sql.last_setting_columns("s") }}
FROM ls_sweep_settings AS s
{{ sql.JOIN }} ls_series AS e ON e.setting_id = s.setting_id
{{ sql.JOIN }} ls_rows AS r ON r.sweep_id = s.sweep_id
{{ sql.JOIN }} ls_results AS x ON x.series_id = e.id AND x.position = r.position
