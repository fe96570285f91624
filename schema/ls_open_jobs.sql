-- The jobs that are not done, as ranges of positions. Jobs whose lease has lapsed are pending again.
SELECT
  q.sweep_id, q.series_id, q.start, q.stop,
  CASE
    WHEN q.state = 'running' AND NOT EXISTS (
      SELECT 1 FROM ls_runs AS w WHERE w.id = q.run_id AND w.expires_at > {{ now }}
    ) THEN 'pending'
    ELSE q.state
  END AS state,
  q.attempts, q.error
FROM ls_queue AS q
