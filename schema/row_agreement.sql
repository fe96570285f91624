-- How far two seeds agree on one row's top k. Every measure is null if the two cannot be scored.
{% import "macros/dialect.jinja" as sql %}
{% import "macros/overlap.jinja" as overlap %}
{% import "macros/measures.jinja" as measures %}
SELECT
  {{ sql.setting_columns("s") }}, s.k, p.seed_a, p.seed_b, r.row_id
  {%- call(name, measure) measures.columns() %}CASE WHEN {{ overlap.scored }} THEN {{ measure }} END{% endcall %}
FROM ls_setting_depths AS s
{{ sql.JOIN }} ls_series_pairs AS p ON p.setting_id = s.setting_id
{{ sql.JOIN }} ls_rows AS r ON r.sweep_id = s.sweep_id
{{ sql.JOIN }} ls_results AS a ON a.series_id = p.series_a AND a.position = r.position
{{ sql.JOIN }} ls_results AS b ON b.series_id = p.series_b AND b.position = r.position
