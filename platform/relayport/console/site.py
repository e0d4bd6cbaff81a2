"""Our own admin site. It uses no `admin/` template, so a host's admin keeps its own look."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm
from django.core.exceptions import BadRequest, PermissionDenied, ValidationError
from django.db import DataError
from django.http import Http404, HttpRequest, HttpResponseBase
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.translation import gettext as _
from django.views.i18n import set_language
from unfold.sites import UnfoldAdminSite

from relayport.console.access import Access, access_of
from relayport.console.navigation import NAMESPACE, menu, sidebar
from relayport.console.subject import gathered

View = Callable[..., HttpResponseBase]


def request_access(request: Any) -> Access | None:
    if not hasattr(request, "relayport_access"):
        request.relayport_access = access_of(request.user)
    return request.relayport_access


class SignInForm(AuthenticationForm):
    def confirm_login_allowed(self, user: Any) -> None:
        if not access_of(user):
            raise ValidationError(_("This account has no role in Relayport."), code="no_role")


class ConsoleSite(UnfoldAdminSite):
    settings_name = "RELAYPORT_THEME"
    login_form = SignInForm
    login_template = logout_template = "console/login.html"
    password_change_template = "console/password.html"

    def has_permission(self, request: HttpRequest) -> bool:
        return request_access(request) is not None

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        context = {"site_header": self._get_config("SITE_HEADER", request) or "Relayport"}
        if access := request_access(request):
            context |= {
                "access": access,
                "can": dict.fromkeys(access.capabilities, True),
                "sidebar": sidebar(request, access),
                "account_links": menu("account_links", request, access),
            }
        return context

    def colors(self) -> dict[str, dict[str, str]]:
        return self._get_colors("COLORS")

    def get_urls(self) -> list[URLPattern]:
        """A subject's route replaces the site's own route of the same name."""
        pages = {
            route.name: route
            for route in (
                path("logout/", self.logout, name="logout"),
                path("password/", self.password_change, name="password_change"),
                path("password/done/", self.password_change_done, name="password_change_done"),
                *gathered("pages"),
            )
        }
        open_pages = {
            route.name: route
            for route in (
                path("login/", self.login, name="login"),
                path("language/", set_language, name="language"),
                *gathered("open_pages"),
            )
        }
        return [
            *(_wrapped(r, self.staff_view) for name, r in pages.items() if name not in open_pages),
            *(_wrapped(route, _open_view) for route in open_pages.values()),
        ]

    def password_change_done(self, request: HttpRequest) -> HttpResponseBase:
        return self.notice(request, _("Password changed"), _("Use the new one from now on."))

    def staff_view(self, view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
            request.current_app = self.name
            try:
                for gate in gathered("gates"):
                    if (response := gate(request)) is not None:
                        return response
                return view(request, **kwargs)
            except PermissionDenied as error:
                return self.notice(request, _("Not allowed"), error, 403)
            except Http404 as error:
                return self.notice(request, _("Not found"), error, 404)
            except BadRequest as error:
                return self.notice(request, _("Bad request"), error, 400)
            except DataError:
                message = _("A value is out of range, or holds a NUL character.")
                return self.notice(request, _("Bad request"), message, 400)

        # We send strangers to our own sign-in page, whatever middleware a host has.
        return login_not_required(self.admin_view(guarded))

    def notice(
        self, request: HttpRequest, title: str, message: object, status: int = 200
    ) -> TemplateResponse:
        context = {**self.each_context(request), "title": title, "message": message}
        return TemplateResponse(request, "console/notice.html", context, status=status)


def _open_view(view: View) -> View:
    # The mark goes on a copy: the view may be one that a host uses too.
    return login_not_required(wraps(view)(partial(view)))


def _wrapped(route: URLPattern, wrap: Callable[[Any], Any]) -> URLPattern:
    return URLPattern(route.pattern, wrap(route.callback), route.default_args, route.name)


site = ConsoleSite(NAMESPACE)
