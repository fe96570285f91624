-- Not a view. The number of rows on which all of a setting's series have one top k, whatever the pairs are.
{% import "macros/dialect.jinja" as sql %}
{% import "macros/overlap.jinja" as overlap %}
SELECT count(*)
FROM (SELECT CAST(:k AS INTEGER) AS k) AS s
CROSS JOIN ls_results AS a
WHERE a.series_id = {{ series[0] }} AND a.position IN ({{ positions | join(", ") }}) AND {{ series | length }} = (
  SELECT count(*) FROM ls_results AS b
  WHERE b.series_id IN ({{ series | join(", ") }}) AND b.position = a.position
    AND {{ overlap.scored }} AND {{ overlap.jaccard }} = 1
)
