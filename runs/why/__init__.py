"""The diagnoses that need only the execution tables."""
