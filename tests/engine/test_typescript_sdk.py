def test_steps_run_once_in_order(ts):
    ts.sync("fn({}, async ({step}) => { for (const n of [0, 1, 2]) await note(step, n); return 'done' })")
    assert ts.play("completed")["output"] == "done"
    assert ts.seen == [0, 1, 2]
