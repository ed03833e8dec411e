"""The engine's diagnoses of its own runs, which reach pages through the control port."""
