-- One row for each setting and k: the mean and the least of its pairs' means, and the health of its fits.
{% import "macros/dialect.jinja" as sql %}
{% import "macros/overlap.jinja" as overlap %}
{% set jaccard, top1, n_rows = sql.field("means", "jaccard"), sql.field("means", "top1"), sql.field("means", "n_rows") %}
{% set parts = {
  "pairs": ["n_pairs", "n_rows_min", "jaccard_mean", "jaccard_min", "top1_mean", "top1_min"],
  "reference": ["reference_jaccard", "reference_top1"],
  "fits": ["r2_mean", "neighbour_mass_mean", "starved_share", "empty_share"],
} %}
{% set complete -%}
  NOT EXISTS (SELECT 1 FROM ls_queue AS q WHERE q.series_id = s.reference_series_id) AND NOT EXISTS (
    SELECT 1 FROM ls_grid_series AS e
    {{ sql.JOIN }} ls_queue AS q ON q.series_id = e.series_id
    WHERE e.setting_id = s.setting_id
  )
{%- endset %}
SELECT
  {{ sql.setting_columns("s") }}, s.k,
  {%- for part, columns in parts.items() %}{% for name in columns %}
  {{ sql.number(sql.field(part, name), name) }},
  {%- endfor %}{% endfor %}
  {{ sql.number(complete, "complete") }},
  {{ sql.last_setting_columns("s") }}
FROM ls_setting_depths AS s
{% call sql.lateral("pairs", parts.pairs) %}
  SELECT
    count({{ jaccard }}) AS n_pairs, min({{ n_rows }}) AS n_rows_min,
    avg({{ jaccard }}) AS jaccard_mean, min({{ jaccard }}) AS jaccard_min,
    avg({{ top1 }}) AS top1_mean, min({{ top1 }}) AS top1_min
  FROM ls_series_pairs AS p
  {{ overlap.means("p.series_a", "p.series_b") }}
  WHERE p.setting_id = s.setting_id
{% endcall %}
{% call sql.lateral("reference", parts.reference) %}
  SELECT avg({{ jaccard }}) AS reference_jaccard, avg({{ top1 }}) AS reference_top1
  FROM ls_grid_series AS e
  {{ overlap.means("e.series_id", "s.reference_series_id") }}
  WHERE e.setting_id = s.setting_id AND e.against_reference AND s.reference_series_id IS NOT NULL
{% endcall %}
{% call sql.lateral("fits", parts.fits) %}
  SELECT
    sum({{ sql.field("totals", "r2") }}) / sum({{ sql.field("totals", "n_r2") }}) AS r2_mean,
    sum({{ sql.field("totals", "mass") }}) / sum({{ sql.field("totals", "n_mass") }}) AS neighbour_mass_mean,
    sum({{ sql.field("totals", "starved") }}) / sum({{ sql.field("totals", "n") }}) AS starved_share,
    sum({{ sql.field("totals", "empty") }}) / sum({{ sql.field("totals", "n") }}) AS empty_share
  FROM ls_grid_series AS e
  {#- Series by series, since Postgres without statistics would join them by reading every sweep's results. #}
  {% call sql.lateral("totals", ["n", "r2", "n_r2", "mass", "n_mass", "starved", "empty"]) %}
    SELECT
      {{ sql.real("nullif(count(*), 0)") }} AS n,
      sum(x.r2) AS r2, {{ sql.real("count(x.r2)") }} AS n_r2,
      sum(x.neighbour_mass) AS mass, {{ sql.real("count(x.neighbour_mass)") }} AS n_mass,
      {{ sql.real("count(*) FILTER (WHERE x.quality = %d)" % quality.STARVED) }} AS starved,
      {{ sql.real("count(*) FILTER (WHERE x.quality = %d)" % quality.EMPTY) }} AS empty
    FROM ls_results AS x
    WHERE x.series_id = e.series_id
  {% endcall %}
  WHERE e.setting_id = s.setting_id
{% endcall %}
