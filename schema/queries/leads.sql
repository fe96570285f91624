-- Not a view. For rows on which all seeds give one top k: how far its last weight leads the next, over the seeds.
{% import "macros/dialect.jinja" as sql %}
{% import "macros/measures.jinja" as measures %}
{% import "macros/overlap.jinja" as overlap %}
{% set last = overlap.top_size("b") %}
{% set columns = ["n_seeds", "mean", "mean_square"] %}
SELECT t.id AS setting_id, s.k, {{ overlap.top("a") }} AS top
  {%- for name in columns %}, {{ sql.field("leads", name) }} AS {{ name }}{% endfor %}
FROM ls_settings AS t
CROSS JOIN (SELECT 1 AS k UNION SELECT CAST(:k AS INTEGER)) AS s
{{ sql.JOIN }} ls_results AS a
  ON a.series_id = (SELECT min(series_id) FROM ls_grid_series WHERE setting_id = t.id) AND {{ sql.in_slice("a") }}
{% call sql.lateral("leads", columns) %}
  {#- Postgres treats a product that underflows as an error. #}
  SELECT
    count(gap) AS n_seeds, avg(gap) AS mean,
    avg(CASE WHEN gap > 1e-150 THEN gap * gap ELSE 0.0 END) AS mean_square
  FROM (
    SELECT
      {{ overlap.jaccard }} AS jaccard,
      (abs({{ measures.weight_at("b", last) }}) - coalesce(abs({{ measures.weight_at("b", last ~ " + 1") }}), 0))
        / nullif(abs({{ measures.weight_at("a", 1) }}), 0) AS gap
    FROM ls_grid_series AS e
    {{ sql.JOIN }} ls_results AS b ON b.series_id = e.series_id AND b.position = a.position
    WHERE e.setting_id = t.id AND {{ overlap.scored }}
    {{ sql.ONCE }}
  ) AS seeds
  HAVING count(gap) > 1 AND min(jaccard) = 1
{% endcall %}
WHERE t.id IN :settings
