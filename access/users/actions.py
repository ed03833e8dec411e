"""Changing users and their roles. `by` is the name for the audit log."""

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Prefetch

from access.audit import Actor, record_for_site
from access.models import Membership, PasswordAttempt, Role, SetupLink
from db.queries import take_turn


def lock_users() -> None:
    """Until the transaction ends, so that two changes cannot each count on what the other takes away."""
    take_turn("users")


@transaction.atomic
def add_user(by: str, username: str, password: str | None, is_site_admin: bool) -> User:
    """With no password, they cannot log in until they have chosen one."""
    lock_users()
    if User.objects.filter(username=username).exists():
        raise ValidationError(f"There is already a user named {username}.")
    user = User.objects.create_user(username, password=password, is_superuser=is_site_admin)
    SetupLink.objects.filter(user=None).delete()
    record_for_site(by, "add user", f"Add the {'site admin' if is_site_admin else 'user'} {username}")
    return user


@transaction.atomic
def set_password(by: str, user: User, password: str | None) -> None:
    """Ends the user's sessions, which Django ties to the password, and their links and lock-outs."""
    user.set_password(password)
    user.save(update_fields=["password"])
    SetupLink.objects.filter(user=user).delete()
    PasswordAttempt.objects.filter(username=user.username).delete()
    verb = "change" if by == user.username else "reset"
    record_for_site(by, f"{verb} password", f"{verb.capitalize()} the password of {user.username}")


@transaction.atomic
def remove_user(by: str, user: User) -> None:
    _refuse_last_site_admin(user)
    user.delete()
    record_for_site(by, "remove user", f"Remove the user {user.username}")


@transaction.atomic
def set_site_admin(by: str, user: User, is_site_admin: bool) -> None:
    if not is_site_admin:
        _refuse_last_site_admin(user)
    if User.objects.filter(id=user.id, is_superuser=not is_site_admin).update(is_superuser=is_site_admin):
        summary = f"Make {user.username} {'a' if is_site_admin else 'no longer a'} site admin"
        record_for_site(by, "set role", summary)


@transaction.atomic
def set_role(actor: Actor, user: User, role: int | None) -> None:
    """In the actor's environment. None takes the user's role there away."""
    lock_users()
    held = Membership.objects.filter(user=user, environment=actor.environment)
    if held.values_list("role", flat=True).first() == role:
        return
    held.delete()
    if role is None:
        actor.record("set role", f"Take the role of {user.username} away")
    else:
        Membership.objects.create(user=user, environment=actor.environment, role=role)
        actor.record("set role", f"Give {user.username} the {Role(role).label.lower()} role")


def users_with_roles() -> list[tuple[User, str]]:
    """By name, with their roles in words."""
    held = Membership.objects.select_related("environment").order_by("environment__name")
    listed = []
    for user in User.objects.prefetch_related(Prefetch("memberships", held)).order_by("username"):
        roles = [f"{one.get_role_display().lower()} in {one.environment.name}" for one in user.memberships.all()]
        listed.append((user, "site admin" if user.is_superuser else ", ".join(roles) or "no role"))
    return listed


def _refuse_last_site_admin(user: User) -> None:
    lock_users()
    if list(User.objects.filter(is_superuser=True).values_list("id", flat=True)) == [user.id]:
        raise ValidationError(f"{user.username} is the last site admin. Make someone else one first.")
