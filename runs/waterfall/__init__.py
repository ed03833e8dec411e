"""The waterfall's geometry: `drawing.draw` is a pure function from a run's timings to rows placed in percentages."""
