"""What one run may ask of the engine."""

from datetime import timedelta

MAX_CALL = timedelta(hours=2)
MAX_REPLY_BYTES = 8 * 2**20
MAX_STATE_BYTES = 32 * 2**20
MAX_STEPS = 1_000
MAX_PAUSE = timedelta(days=366)
MAX_RETRIES = 20
MAX_LOST_ATTEMPTS = 10
MAX_OUTPUT_BYTES = 4 * 2**20
MAX_DEFERRALS = 20
MAX_METADATA_BYTES = 64 * 2**10
MAX_METADATA_UPDATES = 100
MAX_RUN_METADATA_BYTES = 2**20
MAX_PRIORITY_SECONDS = 43_200
MAX_BATCH_EVENTS = 10_000
MAX_BATCH_BYTES = 10 * 2**20
# A larger call leaves the events and steps for the SDK to fetch: many hosts refuse such a request.
MAX_CALL_BYTES = 4 * 2**20
