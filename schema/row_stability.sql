-- One row for each setting, k and explained row: how far the pairs of seeds agree on it.
{% import "macros/dialect.jinja" as sql %}
{% import "macros/overlap.jinja" as overlap %}
{% set columns = ["jaccard_mean", "jaccard_min", "top1_mean", "n_pairs"] %}
SELECT
  {{ sql.setting_columns("s") }}, s.k, r.row_id
  {%- for name in columns %},
  {{ sql.number(sql.field("pairs", name), name) }}
  {%- endfor %},
  {{ sql.last_setting_columns("s") }}
FROM ls_setting_depths AS s
{{ sql.JOIN }} ls_rows AS r ON r.sweep_id = s.sweep_id
{% call sql.lateral("pairs", columns) %}
  SELECT
    avg(jaccard) AS jaccard_mean, min(jaccard) AS jaccard_min, avg(top1) AS top1_mean, count(*) AS n_pairs
  FROM (
    SELECT {{ overlap.jaccard }} AS jaccard, {{ overlap.top1 }} AS top1
    FROM ls_series_pairs AS p
    {{ sql.JOIN }} ls_results AS a ON a.series_id = p.series_a AND a.position = r.position
    {{ sql.JOIN }} ls_results AS b ON b.series_id = p.series_b AND b.position = r.position
    WHERE p.setting_id = s.setting_id AND {{ overlap.scored }}
    {{ sql.ONCE }}
  ) AS compared
{% endcall %}
