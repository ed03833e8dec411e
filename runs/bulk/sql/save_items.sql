-- Records what became of items, each as [run, replay, skip reason, is watched]. The caller has locked the action.
INSERT INTO runs_bulkitem (action_id, run_id, replay_id, skip_reason, is_watched)
SELECT %(action)s, one ->> 0, one ->> 1, one ->> 2, (one ->> 3)::boolean FROM jsonb_array_elements(%(items)s::jsonb) AS one
ON CONFLICT (action_id, run_id) DO UPDATE
SET replay_id = excluded.replay_id, skip_reason = excluded.skip_reason, is_watched = excluded.is_watched
