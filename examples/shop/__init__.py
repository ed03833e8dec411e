"""An example shop and its warehouse: two apps, written with the official `inngest` SDK."""
