-- Not a view. The mean agreement of chosen explanations, each given as a series and a position.
{% import "macros/dialect.jinja" as sql %}
{% import "macros/overlap.jinja" as overlap %}
SELECT avg({{ overlap.jaccard }})
FROM (SELECT CAST(:k AS INTEGER) AS k) AS s
CROSS JOIN (VALUES {{ couples | join(", ") }}) AS couple
{{ sql.JOIN }} ls_results AS a ON a.series_id = couple.column1 AND a.position = couple.column2
{{ sql.JOIN }} ls_results AS b ON b.series_id = couple.column3 AND b.position = couple.column4
WHERE {{ overlap.scored }}
