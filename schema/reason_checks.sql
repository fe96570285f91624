-- One row for each setting, seed, k and row with what-ifs: whether that explanation's top k mislead.
{% import "macros/dialect.jinja" as sql %}
{% set wrong_way, missed_cause = sql.field("found", "wrong_way"), sql.field("found", "missed_cause") %}
{% set character = "%s(i.feature + %d)" % ("chr" if postgres else "char", first_feature_character) %}
SELECT
  {{ sql.setting_columns("s") }}, s.k, e.seed, r.row_id
  {%- for name, value in [
    ("wrong_way", wrong_way), ("missed_cause", missed_cause), ("misled", wrong_way ~ " OR " ~ missed_cause)
  ] %},
  CAST({{ value }} AS {{ "BOOLEAN" if postgres else "INTEGER" }}) AS {{ name }}
  {%- endfor %},
  {{ sql.last_setting_columns("s") }}
FROM ls_setting_depths AS s
{{ sql.JOIN }} ls_grid_series AS e ON e.setting_id = s.setting_id
{{ sql.JOIN }} ls_what_if_rows AS m ON m.sweep_id = s.sweep_id AND m.effect_floor IS NOT NULL
{{ sql.JOIN }} ls_rows AS r ON r.sweep_id = s.sweep_id AND r.position = m.position
{{ sql.JOIN }} ls_results AS x ON x.series_id = e.series_id AND x.position = m.position
{% call sql.lateral("found", ["wrong_way", "missed_cause"]) %}
  SELECT
    opposed > m.effect_floor AND 4 * opposed > largest AS wrong_way,
    unlisted > m.effect_floor AND unlisted > 1.5 * listed AS missed_cause
  FROM (
    SELECT
      max(abs(effect)) AS largest,
      max(CASE WHEN is_slope THEN 0 WHEN weight > 0 THEN -effect WHEN weight < 0 THEN effect ELSE 0 END) AS opposed,
      max(CASE WHEN weight IS NOT NULL AND size > 0 THEN size ELSE 0 END) AS listed,
      max(CASE WHEN weight IS NULL THEN size ELSE 0 END) AS unlisted
    FROM (
      SELECT
        i.effect,
        CASE s.direction WHEN 'positive' THEN i.effect WHEN 'negative' THEN -i.effect ELSE abs(i.effect) END AS size,
        {{ sql.item("x.weights", "nullif(%s(substr(x.features, 1, s.k), %s), 0)" % (sql.find, character)) }} AS weight,
        s.discretizer = 'none' AND s.direction = 'any' AND NOT f.categorical AS is_slope
      FROM ls_what_ifs AS i
      {{ sql.JOIN }} ls_features AS f ON f.sweep_id = i.sweep_id AND f.feature = i.feature
      WHERE i.sweep_id = m.sweep_id AND i.position = m.position
      {{ sql.ONCE }}
    ) AS by_feature
  ) AS extremes
{% endcall %}
