"""The checks of `stepwell doctor`. None of them changes anything."""
