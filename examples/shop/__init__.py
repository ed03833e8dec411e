"""An example shop: its storefront, its warehouse and two side apps, written with the official `inngest` SDK."""
