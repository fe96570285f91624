-- Each setting's pairs of seeds, with the two series to compare.
{% import "macros/dialect.jinja" as sql %}
SELECT t.id AS setting_id, p.seed_a, p.seed_b, ea.id AS series_a, eb.id AS series_b
FROM ls_settings AS t
{{ sql.JOIN }} ls_pairs AS p ON p.sweep_id = t.sweep_id
{{ sql.JOIN }} ls_series AS ea ON ea.setting_id = t.id AND ea.seed = p.seed_a
{{ sql.JOIN }} ls_series AS eb ON eb.setting_id = t.id AND eb.seed = p.seed_b
