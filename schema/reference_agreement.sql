-- How far a seed agrees with the current reference on the top k, as means over the scored rows.
{% import "macros/dialect.jinja" as sql %}
{% import "macros/overlap.jinja" as overlap %}
SELECT
  {{ sql.setting_columns("s") }}, s.k, e.seed
  {%- for name in ["n_rows", "jaccard", "top1"] %},
  {{ sql.number(sql.field("means", name), name) }}
  {%- endfor %},
  {{ sql.last_setting_columns("s") }}
FROM ls_setting_depths AS s
{{ sql.JOIN }} ls_grid_series AS e ON e.setting_id = s.setting_id
{{ overlap.means("e.series_id", "s.reference_series_id") }}
WHERE e.against_reference AND s.reference_series_id IS NOT NULL
