"""Replaying or cancelling many runs: drafted, confirmed, then worked through a chunk to a transaction."""
