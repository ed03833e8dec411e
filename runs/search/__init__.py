"""The filters on runs that choose their own plans."""
