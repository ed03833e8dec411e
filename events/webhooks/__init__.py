"""Secret URLs that turn any JSON POST into an event."""
