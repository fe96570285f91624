-- One row for each sweep: its place in a study, its model's held-out score, and what it was made from.
{% set quote = "to_json" if postgres else "json_quote" %}
SELECT
  w.name AS sweep, w.study, w.data, w.model, w.model_seed, w.score_name, w.score, w.baseline_score,
  {#- Joined as text, since a parameter may be NaN, which the databases' JSON would refuse. #}
  CAST(
    '{"model": ' || {{ quote }}(w.model_name)
    || ', "recipe": ' || coalesce(w.model_recipe, 'null')
    {%- for column in ("model_fingerprint", "data_fingerprint", "host", "created_at") %}
    || ', "{{ column }}": ' || {{ quote }}(w.{{ column }})
    {%- endfor %}
    || ', "versions": ' || w.versions || ', "spec": ' || w.spec || '}'
  AS TEXT) AS provenance
FROM ls_sweeps AS w
