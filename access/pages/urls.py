from django.urls import path

from access.models import Key
from access.pages import keys, users

urlpatterns = [
    path("", keys.first_tab, name="settings"),
    path("keys/", keys.key_list, name="keys"),
    *(path(f"keys/new/{kind}/", keys.create, {"kind": kind}, name=f"new-{kind}-key") for kind in Key.Kind),
    path("keys/<int:key_id>/revoke/", keys.revoke, name="revoke-key"),
    path("keys/<int:key_id>/sign/", keys.sign_with, name="sign-with-key"),
    path("members/", users.members, name="members"),
    path("environments/", keys.environments, name="environments"),
    path("users/", users.user_list, name="users"),
    path("users/new/", users.edit, name="new-user"),
    path("users/<int:user_id>/", users.edit, name="user"),
    path("users/<int:user_id>/reset/", users.reset_password, name="reset-password"),
    path("users/<int:user_id>/remove/", users.remove, name="remove-user"),
]
