"""Replaying, cancelling, invoking and pausing, through the control port."""
