from django.db import models

from runs.models import App


class Probe(models.Model):
    """What an app answered when it was last asked how it is."""

    class Cause(models.TextChoices):
        UNREACHABLE = "unreachable"
        WRONG_PATH = "wrong_path"
        KEY_MISMATCH = "key_mismatch"
        APP_IN_PRODUCTION = "app_in_production_mode"
        APP_IN_DEV = "app_in_dev_mode"
        ANOTHER_APP = "another_app"
        FUNCTIONS_GONE = "functions_gone"
        FUNCTIONS_ADDED = "functions_added"

    app = models.OneToOneField(App, models.CASCADE, primary_key=True, related_name="probe")
    url = models.TextField(default="")
    revision = models.IntegerField(default=0)  # the app's, when it was asked
    cause = models.TextField(choices=Cause, default="")  # empty if all is well
    problem = models.TextField(default="")
    advice = models.TextField(default="")
    since = models.DateTimeField(null=True)  # when this cause was first found
    checked_at = models.DateTimeField(null=True)
    began_at = models.DateTimeField(null=True)  # set while it is being asked
    is_wanted = models.BooleanField(default=False)  # a person has asked for another
