"""Files of runs, whatever their format."""
