"""What a rule measures, and when its alert fires and resolves."""
