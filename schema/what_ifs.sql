-- One row for each measured row and feature: the output, minus its mean when that feature alone is replaced.
{% import "macros/dialect.jinja" as sql %}
SELECT w.name AS sweep, r.row_id, f.name AS feature, i.effect
FROM ls_sweeps AS w
{{ sql.JOIN }} ls_what_if_rows AS m ON m.sweep_id = w.id
{{ sql.JOIN }} ls_rows AS r ON r.sweep_id = w.id AND r.position = m.position
{{ sql.JOIN }} ls_what_ifs AS i ON i.sweep_id = w.id AND i.position = m.position
{{ sql.JOIN }} ls_features AS f ON f.sweep_id = w.id AND f.feature = i.feature
