"""How a member connects an MCP client, and the clients that they have connected."""

from shlex import quote
from typing import Any

from django.http import Http404, HttpResponseBase
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from relayport.console.snippets import mcp_url
from relayport.portal.links import portal_url
from relayport.portal.oauth.grants import grants_of, revoke_grant
from relayport.portal.pages import PortalActionPage, PortalPage


class Connect(PortalPage):
    template_name = "portal/connect.html"
    title = pgettext_lazy("portal tab", "Connect")
    lead = _("Give your assistant this address. It sends you here to sign in, and acts as you.")

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        url, name = mcp_url(self.request, self.tenant), self.slug
        return super().get_context_data(
            mcp_url=url,
            claude_code=f"claude mcp add --transport http {name} {quote(url)}",
            codex=f"codex mcp add {name} --url {quote(url)}\ncodex mcp login {name}",
            grants=grants_of(self.member),
            **kwargs,
        )


class RevokeClient(PortalActionPage):
    def get_back_url(self) -> str:
        return portal_url("connect", self.slug)

    def save(self, form: Any) -> HttpResponseBase:
        for grant in grants_of(self.member):
            if grant.pk == self.kwargs["pk"]:
                revoke_grant(self.by, grant)
                return self.done(_("The client is disconnected."))
        raise Http404
