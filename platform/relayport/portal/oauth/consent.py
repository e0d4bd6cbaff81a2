"""The page on which a member lets an MCP client act for them."""

from typing import Any
from urllib.parse import urlencode, urlsplit

from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods
from oauthlib import oauth2

from relayport.console import theme
from relayport.portal.links import portal_url
from relayport.portal.oauth import redirects
from relayport.portal.oauth.authorizing import Authorization
from relayport.portal.oauth.clients import is_document_url
from relayport.portal.oauth.metadata import issuer
from relayport.portal.pages import protected
from relayport.portal.sessions import current_member
from relayport_tenants.base.client_address import client_network
from relayport_tenants.base.errors import RateLimited
from relayport_tenants.models import Member, Tenant


@protected
@require_http_methods(["GET", "POST"])
def authorize(request: HttpRequest) -> HttpResponseBase:
    """The form posts to its own address, so a consent passes the same checks as the page did."""
    try:
        authorization = Authorization(request.META.get("QUERY_STRING", ""), issuer(request))
        slug = authorization.check(client_network(request))
    except oauth2.FatalClientError as error:
        return _problem(request, error.description, 400)
    except RateLimited as error:
        return _problem(request, error.message, error.status, error.headers)
    except oauth2.OAuth2Error as error:
        return _to_client(authorization.refuse(error))

    tenant = Tenant.objects.filter(slug=slug).first()
    if not tenant or not (member := current_member(request, tenant)):
        query = urlencode({"next": request.get_full_path()})
        return HttpResponseRedirect(f"{portal_url('sign-in', slug)}?{query}")
    if tenant.status != Tenant.Status.ACTIVE:
        return _problem(request, _("This tenant is suspended."), 403)
    if request.method == "GET":
        return _ask(request, authorization.request, member)
    if "allow" not in request.POST:
        return _to_client(authorization.refuse(oauth2.AccessDeniedError()))
    # A double click makes two codes. The browser delivers one, and the other expires unused.
    return _to_client(authorization.allow(member))


def _ask(request: HttpRequest, asked: Any, member: Member) -> HttpResponse:
    context = {
        "site_header": theme.site_header(request),
        "title": _("Allow access?"),
        # Not `member`, for which the frame would add its menu and a second form.
        "person": member,
        "client_name": asked.client.name,
        "publisher": is_document_url(asked.client_id) and urlsplit(asked.client_id).netloc,
        "destination": redirects.destination(asked.redirect_uri),
        "is_on_this_device": redirects.is_on_this_device(asked.redirect_uri),
        "scopes": asked.scopes,
    }
    return TemplateResponse(request, "portal/oauth/consent.html", context)


def _problem(
    request: HttpRequest, message: str, status: int, headers: dict[str, str] | None = None
) -> HttpResponse:
    context = {
        "site_header": theme.site_header(request),
        "title": _("This client cannot connect"),
        "message": message,
    }
    return TemplateResponse(request, "portal/notice.html", context, status=status, headers=headers)


def _to_client(location: str) -> HttpResponse:
    # Django's redirect class refuses the schemes of native apps.
    return HttpResponse(status=302, headers={"Location": location})
