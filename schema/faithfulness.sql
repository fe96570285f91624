-- One row for each setting, k and row that was measured: how far its top k, and k random features, move the model.
{% import "macros/dialect.jinja" as sql %}
SELECT {{ sql.setting_columns("s") }}, f.k, r.row_id, f.effect, f.random_effect, {{ sql.last_setting_columns("s") }}
FROM ls_sweep_settings AS s
{{ sql.JOIN }} ls_faithfulness AS f ON f.sweep_id = s.sweep_id AND f.setting_id = s.setting_id
{{ sql.JOIN }} ls_rows AS r ON r.sweep_id = s.sweep_id AND r.position = f.position
