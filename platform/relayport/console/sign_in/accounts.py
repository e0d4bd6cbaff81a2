"""Fits allauth's password sign-in to staff: no sign-up, and every sign-in in the audit log."""

import time
from typing import Any

from allauth.account import app_settings
from allauth.account.authentication import get_authentication_records
from django.contrib.auth import get_user_model
from django.http import HttpRequest, HttpResponse

from relayport.console.access import access_of
from relayport.console.sign_in import known_browsers
from relayport.console.sign_in.allauth_internals import AdapterCountingPerBrowser
from relayport.console.sign_in.second_factor import mark_passed
from relayport_tenants.audit.changes import Staff, change_entry, record_change
from relayport_tenants.base.client_address import client_address
from relayport_tenants.base.errors import Unauthorized


def record_failure(request: HttpRequest, action: str, user: Any) -> None:
    after = {"username": user.get_username(), "address": client_address(request)}
    by = Staff(user.get_username(), "admin")
    entry = change_entry(by, action, record_id=user.pk, after=after)
    entry.outcome = Unauthorized.code
    entry.save()


class StaffAdapter(AdapterCountingPerBrowser):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def get_client_ip(self, request: HttpRequest) -> str:
        return client_address(request)

    def authenticate(self, request: HttpRequest, **credentials: Any) -> Any:
        user = super().authenticate(request, **credentials)
        return user if user and access_of(user) else None

    def authentication_failed(self, request: HttpRequest, **credentials: Any) -> None:
        # Only for names that exist: people also type their password into that box.
        users = get_user_model()
        named = {users.USERNAME_FIELD: credentials.get("username") or credentials.get("email")}
        if user := users._default_manager.filter(**named).first():
            record_failure(request, "staff.sign_in_failed", user)

    def post_login(self, request: HttpRequest, user: Any, **kwargs: Any) -> HttpResponse:
        response: HttpResponse = super().post_login(request, user, **kwargs)
        known_browsers.remember(request, response, user.get_username())
        return response

    def login(self, request: HttpRequest, user: Any) -> None:
        """allauth calls this once every stage, the second factor included, is passed."""
        super().login(request, user)
        mark_passed(request)
        methods = [record["method"] for record in get_authentication_records(request, user)]
        after = {"methods": list(dict.fromkeys(methods)), "address": self.get_client_ip(request)}
        by = Staff(user.get_username(), "admin")
        record_change(by, "staff.sign_in", record_id=user.pk, after=after)

    def is_reauthentication_required(self, *, app: str, **kwargs: Any) -> bool:
        """Not just after signing in, nor of someone who has neither password nor second factor."""
        records = get_authentication_records(self.request, self.request.user)
        if records and time.time() - records[-1]["at"] < app_settings.REAUTHENTICATION_TIMEOUT:
            return False
        return bool(self.get_reauthentication_methods(self.request.user))

    def add_message(self, request: HttpRequest, level: int, *args: Any, **kwargs: Any) -> None:
        """Being signed in or out shows without a banner."""
        if not any("logged_" in str(each) for each in (*args[:1], kwargs.get("message_template"))):
            super().add_message(request, level, *args, **kwargs)
