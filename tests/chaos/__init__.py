"""The fault suite: `python -m tests.chaos`. docs/faults.md says what it does and checks."""
