"""What the web role puts around the apps' own pages and calls."""
