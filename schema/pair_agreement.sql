-- How far two seeds agree on the top k: each measure's mean over the rows that could be scored.
{% import "macros/dialect.jinja" as sql %}
{% import "macros/overlap.jinja" as overlap %}
{% import "macros/measures.jinja" as measures %}
SELECT
  {{ sql.setting_columns("s") }}, s.k, p.seed_a, p.seed_b
  {%- for name in ["n_rows", "jaccard", "top1"] %},
  {{ sql.field("means", name) }} AS {{ name }}
  {%- endfor %}
  {#- These are slower, and as subqueries they cost nothing unless they are selected. #}
  {%- for name, measure in measures.further.items() %},
  (SELECT avg({{ measure }}) {{ overlap.scored_rows("p.series_a", "p.series_b") }}) AS {{ name }}
  {%- endfor %}
FROM ls_setting_depths AS s
{{ sql.JOIN }} ls_series_pairs AS p ON p.setting_id = s.setting_id
{{ overlap.means("p.series_a", "p.series_b") }}
