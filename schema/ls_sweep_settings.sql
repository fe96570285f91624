-- Each setting, with what the other views need to know of its sweep.
{% import "macros/dialect.jinja" as sql %}
SELECT
  w.name AS sweep, t.id AS setting_id, t.sweep_id, t.in_grid, w.longest_list, w.reference_series_id
  {%- for key in lime_keys + method_keys %}, t.{{ key }}{% endfor %}
FROM ls_sweeps AS w
{{ sql.JOIN }} ls_settings AS t ON t.sweep_id = w.id
