"""The page on which users write SQL."""
