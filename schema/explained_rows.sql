-- One row for each row that a sweep explains, with what the model makes of it.
SELECT
  w.name AS sweep, r.row_id, r.row_key, r.target, r.target_number, r.prediction, r.predicted_class, r.margin
FROM ls_sweeps AS w
JOIN ls_rows AS r ON r.sweep_id = w.id
