-- How far two settings agree on one row's top k: each seed of the first against the next seed of the second.
{% import "macros/dialect.jinja" as sql %}
{% import "macros/overlap.jinja" as overlap %}
{% set next_seed -%}
  coalesce(
    (SELECT min(d.seed) FROM ls_seeds AS d WHERE d.sweep_id = s.sweep_id AND d.seed > ea.seed),
    (SELECT min(d.seed) FROM ls_seeds AS d WHERE d.sweep_id = s.sweep_id)
  )
{%- endset %}
{# Under one seed, a method's settings share their random numbers, and would agree too well. #}
{% set scored_pairs -%}
  FROM ls_grid_series AS ea
  {{ sql.JOIN }} ls_series AS eb ON eb.setting_id = other.id AND eb.seed = {{ next_seed }}
  {{ sql.JOIN }} ls_results AS a ON a.series_id = ea.series_id AND a.position = r.position
  {{ sql.JOIN }} ls_results AS b ON b.series_id = eb.id AND b.position = r.position
  WHERE ea.setting_id = s.setting_id AND (eb.seed <> ea.seed OR other.method <> s.method) AND {{ overlap.scored }}
{%- endset %}
SELECT
  s.sweep, s.setting_id AS setting_a, other.id AS setting_b, s.method AS method_a, other.method AS method_b,
  s.k, r.row_id,
  {#- As subqueries, the columns cost nothing unless they are selected. #}
  {{ sql.number("(SELECT count(*) %s)" % scored_pairs, "n_pairs") }}
  {%- for name, measure in measure_formulas().items() %},
  {{ sql.number("(SELECT avg(%s) %s)" % (measure, scored_pairs), name ~ "_mean") }}
  {%- endfor %}
FROM ls_setting_depths AS s
{{ sql.JOIN }} ls_settings AS other ON other.sweep_id = s.sweep_id AND other.id > s.setting_id AND other.in_grid
{{ sql.JOIN }} ls_rows AS r ON r.sweep_id = s.sweep_id
