-- Each setting of a grid, at each k.
{% import "macros/dialect.jinja" as sql %}
SELECT depth.rank AS k, s.*
FROM ls_sweep_settings AS s
{{ sql.JOIN }} ls_ranks AS depth ON depth.rank <= s.longest_list
WHERE s.in_grid
