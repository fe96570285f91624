-- One row for each setting, k, explained row and feature that some seed puts in the top k.
-- Empty explanations are left out, since their order means nothing.
{% import "macros/dialect.jinja" as sql %}
{% set columns = ["inclusion_rate", "weight_mean", "weight_variance", "sign_agreement"] %}
SELECT
  {{ sql.setting_columns("s") }}, s.k, r.row_id,
  (
    SELECT f.name FROM ls_features AS f
    WHERE f.sweep_id = s.sweep_id AND f.feature = {{ sql.field("spread", "feature") }}
  ) AS feature
  {%- for name in columns %},
  {{ sql.number(sql.field("spread", name), name) }}
  {%- endfor %},
  {{ sql.last_setting_columns("s") }}
FROM ls_setting_depths AS s
{{ sql.JOIN }} ls_rows AS r ON r.sweep_id = s.sweep_id
{% call sql.lateral("spread", ["feature"] + columns) %}
  SELECT
    feature,
    {{ sql.real("count(*) FILTER (WHERE in_top)") }} / max(n_seeds) AS inclusion_rate,
    avg(weight) AS weight_mean,
    {#- Postgres treats a product that underflows as an error. #}
    sum(CASE WHEN abs(weight - mean) > 1e-150 THEN (weight - mean) * (weight - mean) ELSE 0.0 END)
      / nullif(count(*) - 1, 0) AS weight_variance,
    {{ sql.greatest }}(
      count(*) FILTER (WHERE weight > 0), count(*) FILTER (WHERE weight < 0), count(*) FILTER (WHERE weight = 0)
    ) / {{ sql.real("count(*)") }} AS sign_agreement
  FROM (
    SELECT feature, weight, in_top, n_seeds, avg(weight) OVER (PARTITION BY feature) AS mean
    FROM (
      SELECT
        {{ sql.entry_feature("x") }} AS feature, {{ sql.entry_weight }} AS weight,
        {{ sql.entry_rank }} <= s.k AS in_top, x.n_seeds
      FROM (
        SELECT y.features, y.weights, count(*) OVER () AS n_seeds
        FROM ls_grid_series AS e
        {{ sql.JOIN }} ls_results AS y ON y.series_id = e.series_id AND y.position = r.position
        WHERE e.setting_id = s.setting_id AND y.quality <> {{ quality.EMPTY.value }}
      ) AS x
      {{ sql.entries("x") }}
    ) AS listed
  ) AS centred
  GROUP BY feature
  HAVING count(*) FILTER (WHERE in_top) > 0
{% endcall %}
