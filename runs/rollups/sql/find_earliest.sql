-- About when an environment's history begins: the start of its first quarter of an hour. Reads the primary key.
SELECT least(
    (SELECT min(start) FROM runs_delta WHERE environment_id = %(environment)s),
    (
        SELECT min((
            SELECT min(start) FROM runs_rollup
            WHERE environment_id = %(environment)s AND measure = wanted AND minutes = 15
        ))
        FROM unnest(ARRAY['started', 'ended', 'steps', 'events']) AS wanted
    )
)
