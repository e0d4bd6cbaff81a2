"""In a host project, staff sign in at the project's own page.

A password form of ours would be a way round the project's second factor and lock-outs.
"""

from typing import Any

from django.contrib.auth import REDIRECT_FIELD_NAME
from django.contrib.auth.views import redirect_to_login
from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext as _

from relayport.console.access import request_access
from relayport.console.links import page_url
from relayport.console.site import site
from relayport.embedding.login_page import first_route, login_url


def sign_in(request: HttpRequest) -> HttpResponseBase:
    if request_access(request):
        return redirect(page_url("index"))
    if request.user.is_authenticated:
        # The project's page would send them straight back here.
        message = _("This account has no role in Relayport.")
        return site.notice(request, _("Not allowed"), message, 403)
    wanted = request.GET.get(REDIRECT_FIELD_NAME) or page_url("index")
    return redirect_to_login(wanted, login_url())


def change_password(request: HttpRequest) -> HttpResponseBase:
    if url := first_route("password_change", "account_change_password", "admin:password_change"):
        return redirect(url)
    raise Http404(_("Change your password where you sign in."))


open_pages = [path("login/", sign_in, name="login")]
pages = [path("password/", change_password, name="password_change")]
library_urls: list[Any] = []
gates: list[Any] = []
