-- The series that repeat a setting. That leaves out references, both current and former.
{% import "macros/dialect.jinja" as sql %}
SELECT e.id AS series_id, e.setting_id, e.seed, d.against_reference
FROM ls_series AS e
{{ sql.JOIN }} ls_seeds AS d ON d.sweep_id = e.sweep_id AND d.seed = e.seed
