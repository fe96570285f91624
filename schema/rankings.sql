-- One row for each entry of each explanation's list, ranked by absolute weight.
{% import "macros/dialect.jinja" as sql %}
{% macro condition(discretizer) %}(
          SELECT b.condition FROM ls_bins AS b
          WHERE b.sweep_id = c.sweep_id AND b.discretizer = {{ discretizer }} AND b.feature = c.feature
            AND (b.low IS NULL AND b.high IS NULL) = (c.value_number IS NULL)
            AND (b.low IS NULL OR b.low < c.value_number)
            AND (b.high IS NULL OR c.value_number <= b.high)
        ){% endmacro %}
SELECT
  {{ sql.setting_columns("s") }}, e.seed, r.row_id,
  {{ sql.number(sql.entry_rank, "rank") }}, f.name AS feature, {{ sql.entry_weight }} AS weight,
  CASE WHEN {{ sql.is_among("s.method", own_value_methods) }} THEN (
    SELECT c.condition FROM ls_conditions AS c
    WHERE c.sweep_id = r.sweep_id AND c.position = r.position AND c.feature = f.feature
  ) ELSE (
    {#- The other methods take no groups, so a feature is a column. #}
    SELECT CASE
      WHEN f.categorical THEN f.name || '=' || coalesce(c.value_text, 'missing')
      WHEN coalesce(s.discretizer, 'none') = 'none' THEN f.name
      ELSE coalesce(
        CASE WHEN {{ sql.is_among("s.method", splitting_methods) }}
          THEN {{ condition("s.discretizer || " ~ sql.text(split)) }}
        END,
        {{ condition("s.discretizer") }}
      )
    END
    FROM ls_cells AS c
    WHERE c.sweep_id = r.sweep_id AND c.position = r.position AND c.feature = f.feature
  ) END AS condition,
  {{ sql.real(sql.item("x.std_errors", sql.entry_rank)) }} AS std_error,
  {{ sql.number("substr(x.settled, %s, 1) = '1'" % sql.entry_rank, "settled") }},
  {{ sql.last_setting_columns("s") }}
FROM ls_sweep_settings AS s
{{ sql.JOIN }} ls_series AS e ON e.setting_id = s.setting_id
{{ sql.JOIN }} ls_rows AS r ON r.sweep_id = s.sweep_id
{{ sql.JOIN }} ls_results AS x ON x.series_id = e.id AND x.position = r.position
{{ sql.entries("x") }}
{{ sql.JOIN }} ls_features AS f ON f.sweep_id = s.sweep_id AND f.feature = {{ sql.entry_feature("x") }}
