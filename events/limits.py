"""What one request to the event API may hold. Django's settings import this, so it imports nothing."""

MAX_EVENT_BYTES = 3 * 2**20
MAX_EVENTS = 5_000
MAX_NAME_LENGTH = 255
MAX_SESSIONS = 5
MAX_REQUEST_BYTES = 32 * 2**20
REQUEST_TOO_LARGE = f"The request is larger than the limit of {MAX_REQUEST_BYTES // 2**20} MiB."
