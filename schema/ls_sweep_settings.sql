-- Each setting, with what the other views need to know of its sweep.
{% import "macros/dialect.jinja" as sql %}
SELECT
  w.name AS sweep, t.id AS setting_id, t.sweep_id, t.in_grid, w.longest_list,
  {#- Lists of different directions have nothing to agree on. #}
  CASE WHEN r.direction = t.direction THEN e.id END AS reference_series_id
  {%- for key in leading_keys + trailing_keys %},
  {%- if key == "options" %}
  {#- A built-in method's `options` holds its keys that have no column. Those are shown as columns, below. #}
  CAST(CASE WHEN NOT {{ sql.is_among("t.method", built_in_methods) }} THEN t.options END AS TEXT) AS options
  {%- else %} t.{{ key }}
  {%- endif %}
  {%- endfor %}
  {#- A setting that was stored before its method gained a key has that key's default. #}
  {%- for key, added in added_keys.items() %},
  CAST(CASE t.method
    {%- for method, default in added.defaults.items() %}
    WHEN {{ sql.text(method) }}
      THEN coalesce({{ sql.json_member("t.options", key) }}, {{ sql.json_member(sql.text(default), key) }})
    {%- endfor %}
  END AS {{ added.type }}) AS "{{ key }}"
  {%- endfor %}
FROM ls_sweeps AS w
LEFT JOIN ls_series AS e ON e.id = w.reference_series_id
LEFT JOIN ls_settings AS r ON r.id = e.setting_id
{{ sql.JOIN }} ls_settings AS t ON t.sweep_id = w.id
