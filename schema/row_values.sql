-- One row for each cell of the explained rows: a category's text, a number, or neither if it is missing.
{% import "macros/dialect.jinja" as sql %}
SELECT w.name AS sweep, r.row_id, n.name AS feature, c.value_text, c.value_number, f.name AS listed_as
FROM ls_sweeps AS w
{{ sql.JOIN }} ls_columns AS n ON n.sweep_id = w.id
{{ sql.JOIN }} ls_features AS f ON f.sweep_id = w.id AND f.feature = n.feature
{{ sql.JOIN }} ls_rows AS r ON r.sweep_id = w.id
{{ sql.JOIN }} ls_cells AS c ON c.sweep_id = w.id AND c.position = r.position AND c.feature = n.number
