"""Getting messages to channels, and the heartbeat to its URL."""
