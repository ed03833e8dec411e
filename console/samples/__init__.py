"""Sample history: the example shop's own code, played on a made-up clock, and written as the engine would write it."""
