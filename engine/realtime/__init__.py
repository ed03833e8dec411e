"""Live messages from apps to WebSocket subscribers, with no history."""
