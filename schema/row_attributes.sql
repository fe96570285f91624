-- One row for each attribute of each explained row: a category's text, a number, or neither if it is missing.
{% import "macros/dialect.jinja" as sql %}
SELECT w.name AS sweep, r.row_id, a.attribute, a.value_text, a.value_number
FROM ls_sweeps AS w
{{ sql.JOIN }} ls_attributes AS a ON a.sweep_id = w.id
{{ sql.JOIN }} ls_rows AS r ON r.sweep_id = w.id AND r.position = a.position
