-- How far two seeds agree on the top k: each measure's mean over the rows that could be scored.
{% import "macros/dialect.jinja" as sql %}
{% import "macros/overlap.jinja" as overlap %}
{% import "macros/measures.jinja" as measures %}
SELECT
  {{ sql.setting_columns("s") }}, s.k, p.seed_a, p.seed_b, {{ sql.number(sql.field("means", "n_rows"), "n_rows") }}
  {%- call(name, measure) measures.columns() %}
    {%- if name in ("jaccard", "top1") %}{{ sql.field("means", name) }}
    {#- The others are slower, and as subqueries they cost nothing unless they are selected. #}
    {%- else %}(SELECT avg({{ measure }}) {{ overlap.scored_rows("p.series_a", "p.series_b") }})
    {%- endif %}
  {%- endcall %}
FROM ls_setting_depths AS s
{{ sql.JOIN }} ls_series_pairs AS p ON p.setting_id = s.setting_id
{{ overlap.means("p.series_a", "p.series_b") }}
