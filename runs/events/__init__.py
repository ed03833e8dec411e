"""Events as the runs know them: what each did, and who listens to it."""
