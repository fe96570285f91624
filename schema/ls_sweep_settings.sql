-- Each setting, with what the other views need to know of its sweep.
{% import "macros/dialect.jinja" as sql %}
SELECT
  w.name AS sweep, t.id AS setting_id, t.sweep_id, t.in_grid, w.longest_list,
  {#- Lists of different directions have nothing to agree on. #}
  CASE WHEN r.direction = t.direction THEN e.id END AS reference_series_id
  {%- for key in leading_keys + trailing_keys %}, t.{{ key }}{% endfor %}
FROM ls_sweeps AS w
LEFT JOIN ls_series AS e ON e.id = w.reference_series_id
LEFT JOIN ls_settings AS r ON r.id = e.setting_id
{{ sql.JOIN }} ls_settings AS t ON t.sweep_id = w.id
