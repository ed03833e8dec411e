from django.urls import path

from console.search import pages

urlpatterns = [
    path("", pages.search_page, name="search"),
    path("suggestions/", pages.suggestions, name="suggestions"),
]
