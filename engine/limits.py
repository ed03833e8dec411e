"""What one run may ask of the engine."""

from datetime import timedelta

MAX_CALL = timedelta(hours=2)
MAX_REPLY_BYTES = 8 * 2**20
MAX_STATE_BYTES = 32 * 2**20
MAX_STEPS = 1_000
MAX_PAUSE = timedelta(days=366)
MAX_RETRIES = 20
MAX_LOST_ATTEMPTS = 10
