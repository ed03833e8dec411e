"""Acting on workflows. `port`, `standing`, `queues` and `audited` load at start-up, so they import the SDK late."""
