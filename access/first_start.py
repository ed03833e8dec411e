"""What `stepwell start` sets up so that somebody can get in. There is no default password or key."""

from django.conf import settings
from django.contrib.auth.models import User

from access.audit import Actor
from access.issuing import issue_first_keys
from access.models import Environment
from access.users.links import LINK_HOURS, issue_link


def prepare(environment: Environment, make_keys: bool) -> list[str]:
    """Returns the lines to print. Of several servers that start together, only one makes keys."""
    paragraphs = []
    if make_keys and (keys := issue_first_keys(Actor(environment, "Stepwell"))):
        variables = {"INNGEST_BASE_URL": settings.BASE_URL, **keys}
        heading = "Start your apps with these. The keys are not shown again, but an admin can make others."
        paragraphs.append([heading, *(f"  {name}={value}" for name, value in variables.items())])
    if not User.objects.exists():
        heading = f"To make the first admin, open this link within {LINK_HOURS} hours, or run `stepwell user add NAME`."
        paragraphs.append([heading, f"  {issue_link(None)}"])
    return "\n\n".join("\n".join(lines) for lines in paragraphs).splitlines()
