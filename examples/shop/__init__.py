"""An example shop, written with the official `inngest` SDK. Nothing in it knows about Stepwell."""
