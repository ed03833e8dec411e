"""A workflow's history, and the run that it describes. Importing any module here imports the SDK."""
