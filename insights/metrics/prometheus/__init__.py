"""What `/metrics` answers."""
