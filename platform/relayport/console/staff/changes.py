"""Use cases for staff and their roles. Bad values raise Django's `ValidationError`."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from django.apps import apps
from django.contrib.auth import get_user_model
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import connection, transaction
from django.db.models import Exists, OuterRef, Q, QuerySet, Value
from django.utils.crypto import get_random_string
from django.utils.translation import gettext as _

from relayport.console.access import Can, access_of
from relayport.console.models import ApiKey, Role, StaffMember
from relayport.console.staff.api_keys import IssuedKey, issue_api_key, live_keys_of, revoke_api_key
from relayport.console.staff.sessions import end_sessions
from relayport_tenants.audit.changes import Staff, apply_change, record_change
from relayport_tenants.base.conf import Setting
from relayport_tenants.models import Tenant

SIGN_IN_APP = "relayport.console.sign_in"
ISSUER: Setting[str] = Setting("RELAYPORT_OIDC_ISSUER", "")
# Nothing that is easily misread: about 115 bits.
PASSWORD_CHARACTERS = "abcdefghjkmnpqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ23456789"
PASSWORD_LENGTH = 20

Tenants = Collection[Tenant] | None


@dataclass(frozen=True)
class Manager:
    """Whoever grants access. They hold every role and tenant; this is what else they hold."""

    staff: Staff
    user: Any = None
    is_superuser: bool = False
    expires_at: datetime | None = None
    # Who owns the keys that they issue.
    owner: Any = None

    @classmethod
    def of(cls, holder: Any) -> "Manager":
        if not (access := access_of(holder)):
            raise PermissionDenied
        access.require(Can.MANAGE_STAFF)
        if isinstance(holder, ApiKey):
            return cls(access.staff, expires_at=holder.expires_at, owner=holder.owner)
        return cls(access.staff, holder, _is_superuser(holder), owner=holder)

    @classmethod
    def at_command_line(cls) -> "Manager":
        return cls(Staff.at_command_line(), is_superuser=True)


class NewStaff(NamedTuple):
    user: Any
    password: str | None  # Shown once.


def keeps_accounts() -> bool:
    """False in a host project with its own sign-in, whose users get a role and nothing else."""
    return apps.is_installed(SIGN_IN_APP)


def has_single_sign_on() -> bool:
    return keeps_accounts() and bool(ISSUER.value)


def staff_users() -> QuerySet[Any]:
    users = get_user_model()
    has_role = Q(relayport_staff__isnull=False)
    if any(field.name == "is_superuser" for field in users._meta.fields):
        has_role |= Q(is_superuser=True)
    found = users._default_manager.filter(has_role).select_related("relayport_staff")
    return found.prefetch_related("relayport_staff__tenants").order_by(users.USERNAME_FIELD)


def staff_named(username: str) -> Any:
    alike = staff_users().filter(**{f"{get_user_model().USERNAME_FIELD}__iexact": username})
    for user in alike:
        if str(user.get_username()) == username:
            return user
    raise ValidationError(_("Nobody on the staff is called %(name)s.") % {"name": username})


def describe(user: Any) -> dict[str, Any]:
    member = getattr(user, "relayport_staff", None)
    is_limited = member is not None and not member.all_tenants
    return {
        "username": user.get_username(),
        "email": getattr(user, user.get_email_field_name(), ""),
        "role": member.role if member else Role.ADMIN.value,
        "all_tenants": not is_limited,
        "tenants": sorted(t.slug for t in member.tenants.all()) if member and is_limited else [],
        "active": user.is_active,
    }


def with_second_factor(users: Collection[Any]) -> set[Any]:
    """The ids of those who have one."""
    if not keeps_accounts():
        return set()
    return set(_authenticators().filter(user__in=users, type="totp").values_list("user", flat=True))


def has_second_factor() -> Exists | Value:
    """For annotating users."""
    if not keeps_accounts():
        return Value(False)
    return Exists(_authenticators().filter(user=OuterRef("pk"), type="totp"))


@transaction.atomic
def add_staff(
    by: Manager,
    *,
    role: str,
    username: str = "",
    tenants: Tenants = None,
    email: str = "",
    with_password: bool = True,
) -> NewStaff:
    """A host project's user is found by `username`, which may be an address, or else by `email`."""
    _refuse_if_expiring(by)
    users, password = get_user_model(), None
    if not username and (keeps_accounts() or not email):
        raise ValidationError({"username": _("This field is required.")})
    if keeps_accounts():
        if users._default_manager.filter(**{f"{users.USERNAME_FIELD}__iexact": username}).exists():
            raise ValidationError({"username": _("Somebody already has this username.")})
        if not (with_password or email):
            raise ValidationError({"email": _("Single sign-on finds a person by this address.")})
        user: Any = users(**{users.USERNAME_FIELD: username})
        _set_email(user, email)
        password = _new_password() if with_password else None
        user.set_password(password)
        user.full_clean()
        user.save()
    else:
        user = _host_user(username or email)
        if StaffMember.objects.filter(user=user).exists():
            raise ValidationError({"username": _("This user already has a role.")})
    _refuse_if_self(by, user)
    with _keeping_an_admin():
        _grant(user, role, tenants)
    user = staff_users().get(pk=user.pk)
    record_change(by.staff, "staff.create", record_id=user.pk, after=describe(user))
    return NewStaff(user, password)


def update_staff(by: Manager, user: Any, *, hand_keys_to: Any = None, **changes: Any) -> Any:
    """Takes any of `role`, `tenants` (None is every tenant), `email` and `active`.

    Deactivating ends the person's sessions, and their API keys unless those are handed to someone.
    """
    _refuse_if_expiring(by)
    if hand_keys_to and changes.get("active", True):
        raise ValidationError({"hand_keys_to": _("This applies only when deactivating someone.")})
    with _keeping_an_admin():
        user = staff_users().get(pk=user.pk)
        before = describe(user)
        if changes.get("email", before["email"]) != before["email"]:
            _refuse_unless_account_is_ours(by, user)
            _set_email(user, changes["email"])
            # Whoever has the new address is the person from now on.
            user.socialaccount_set.all().delete()
        if changes.get("active", user.is_active) != user.is_active:
            _refuse_unless_account_is_ours(by, user)
            user.is_active = changes["active"]
            # On activation too: a sign-in that was under way may have finished since.
            end_sessions(user)
        if not changes.get("active", True):
            _release_keys(by, user, hand_keys_to)
        held = None if before["all_tenants"] else list(user.relayport_staff.tenants.all())
        _grant(user, changes.get("role", before["role"]), changes.get("tenants", held))
        if keeps_accounts():
            user.save(update_fields=["is_active", user.get_email_field_name()])
        user = staff_users().get(pk=user.pk)
        if after := {name: now for name, now in describe(user).items() if now != before[name]}:
            if after.keys() != {"email"}:
                _refuse_if_self(by, user)
            about = {"username": before["username"]}
            was = about | {name: before[name] for name in after}
            record_change(
                by.staff, "staff.update", record_id=user.pk, before=was, after=about | after
            )
    return user


def remove_role(by: Manager, user: Any, *, hand_keys_to: Any = None) -> None:
    """For a host project's user, whose account is not ours to deactivate."""
    _refuse_if_self(by, user)
    if keeps_accounts():
        raise ValidationError(_("Deactivate this person instead, so that the name is not reused."))
    if _is_superuser(user):
        raise ValidationError(
            _("A superuser with no role is an admin. Give a lesser role instead.")
        )
    with _keeping_an_admin():
        record_change(by.staff, "staff.remove", record_id=user.pk, before=describe(user))
        StaffMember.objects.filter(user=user).delete()
        end_sessions(user)
        _release_keys(by, user, hand_keys_to)


@transaction.atomic
def reset_password(by: Manager, user: Any) -> str:
    """Ends the person's sessions. Their second factor stays."""
    _refuse_reset(by, user)
    user.set_password(password := _new_password())
    user.save(update_fields=["password"])
    after = {"username": user.get_username()}
    record_change(by.staff, "staff.reset_password", record_id=user.pk, after=after)
    return password


@transaction.atomic
def reset_second_factor(by: Manager, user: Any) -> None:
    """Ends the person's sessions, and their recovery codes."""
    _refuse_reset(by, user)
    if _authenticators().filter(user=user).delete()[0]:
        before, after = (
            {"username": user.get_username(), "second_factor": has} for has in (True, False)
        )
        record_change(
            by.staff, "staff.reset_second_factor", record_id=user.pk, before=before, after=after
        )


def grant_api_key(by: Manager, *, expires_at: datetime | None = None, **terms: Any) -> IssuedKey:
    if by.expires_at and not (expires_at and expires_at <= by.expires_at):
        raise PermissionDenied(_("A key cannot issue one that outlives it."))
    return issue_api_key(by.staff, expires_at=expires_at, owner=by.owner, **terms)


def hand_over_key(by: Manager, key: ApiKey, owner: Any) -> ApiKey:
    _refuse_if_expiring(by)
    # Under the lock, so that the new owner is not deactivated at the same moment.
    with _keeping_an_admin():
        current = staff_users().filter(pk=owner.pk).first()
        if not (current and current.is_active):
            raise ValidationError(_("Hand keys to another active member of staff."))
        apply_change(by.staff, "api_key.hand_over", key, {"owner_id": owner.pk}, tenant=None)
    return key


def _release_keys(by: Manager, user: Any, successor: Any) -> None:
    if successor == user:
        raise ValidationError(_("Hand keys to another active member of staff."))
    for key in live_keys_of(user):
        if successor:
            hand_over_key(by, key, successor)
        else:
            revoke_api_key(by.staff, key)


def chosen_tenants(all_tenants: bool, tenants: Collection[Tenant]) -> Tenants:
    """Asking for both is refused: silently taking the wider would grant too much."""
    if all_tenants == bool(tenants):
        raise ValidationError({"tenants": _("Choose either all tenants or a list of them.")})
    return None if all_tenants else tenants


def _host_user(name: str) -> Any:
    """The one user who has this username or email address."""
    users = get_user_model()
    everyone = users._default_manager.order_by(users.USERNAME_FIELD)
    # `iexact` compares as text, so a username field of numbers or UUIDs takes an address too.
    alike = everyone.filter(**{f"{users.USERNAME_FIELD}__iexact": name})
    named = [user for user in alike if str(user.get_username()) == name]
    addressed = []
    if any(field.name == users.get_email_field_name() for field in users._meta.fields):
        addressed = list(everyone.filter(**{f"{users.get_email_field_name()}__iexact": name}))
    # Whoever took another person's address as a username must not get that person's role.
    found = [user for user in named if user in addressed] or named + addressed
    if not found:
        raise ValidationError({"username": _("There is no such user. Create the account first.")})
    if len(found) > 1:
        message = _("%(address)s could mean any of these users: %(names)s. Give the username.")
        names = ", ".join(str(user.get_username()) for user in found[:10])
        raise ValidationError({"username": message % {"address": name, "names": names}})
    return found[0]


def _grant(user: Any, role: str, tenants: Tenants) -> None:
    member = StaffMember.objects.filter(user=user).first() or StaffMember(user=user)
    member.role, member.all_tenants = role, tenants is None
    member.full_clean()
    member.save()
    member.tenants.set(tenants or ())


def _set_email(user: Any, email: str) -> None:
    name = user.get_email_field_name()
    if email and staff_users().filter(**{f"{name}__iexact": email}).exclude(pk=user.pk).exists():
        raise ValidationError({"email": _("Another member of staff has this address.")})
    setattr(user, name, user._meta.get_field(name).clean(email, user))


@contextmanager
def _keeping_an_admin() -> Iterator[None]:
    with transaction.atomic(), connection.cursor() as cursor:
        # One change at a time, or two admins could each demote the other.
        cursor.execute("SELECT pg_advisory_xact_lock(hashtext('relayport staff'), 0)")
        had_one = _has_full_admin()
        yield
        if had_one and not _has_full_admin():
            raise ValidationError(_("This is the last admin of all tenants. Add another first."))


def _has_full_admin() -> bool:
    is_full = Q(relayport_staff__role=Role.ADMIN, relayport_staff__all_tenants=True)
    return any(user.is_active for user in staff_users().filter(is_full | Q(relayport_staff=None)))


def _refuse_reset(by: Manager, user: Any) -> None:
    _refuse_if_expiring(by)
    _refuse_if_self(by, user)
    _refuse_unless_account_is_ours(by, user)


def _refuse_if_self(by: Manager, user: Any) -> None:
    if by.user == user:
        raise ValidationError(_("You cannot change your own access. Ask another admin."))


def _refuse_if_expiring(by: Manager) -> None:
    if by.expires_at:
        raise PermissionDenied(_("A key that expires cannot grant access that does not."))


def _refuse_unless_account_is_ours(by: Manager, user: Any) -> None:
    if not keeps_accounts():
        raise ValidationError(_("Accounts are kept by this project's own sign-in."))
    if _is_superuser(user) and not by.is_superuser:
        raise PermissionDenied(_("Only a superuser may change a superuser's account."))


def _is_superuser(user: Any) -> bool:
    return getattr(user, "is_superuser", False)


def _authenticators() -> QuerySet[Any]:
    return apps.get_model("mfa", "Authenticator")._default_manager.all()


def _new_password() -> str:
    return get_random_string(PASSWORD_LENGTH, PASSWORD_CHARACTERS)
