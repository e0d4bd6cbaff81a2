"""What a person pastes into a client to connect it to one tenant."""

from dataclasses import dataclass
from shlex import quote

from django.http import HttpRequest
from django.urls import reverse

from relayport_tenants.models import Tenant
from relayport_tools.transports.http import absolute_url


@dataclass(frozen=True)
class ConnectionDetails:
    slug: str
    rest_url: str
    token: str

    @classmethod
    def of(
        cls, request: HttpRequest, tenant: Tenant, token: str = "<token>"
    ) -> "ConnectionDetails":
        mcp_url = absolute_url(request, reverse("relayport-mcp", args=[tenant.slug]))
        return cls(tenant.slug, mcp_url.removesuffix("/mcp"), token)

    @property
    def mcp_url(self) -> str:
        return f"{self.rest_url}/mcp"

    @property
    def claude_code(self) -> str:
        return (
            f"claude mcp add --transport http {self.slug} {quote(self.mcp_url)} "
            f"--header {self._header}"
        )

    @property
    def codex(self) -> str:
        variable = f"RELAYPORT_{self.slug.upper().replace('-', '_')}_TOKEN"
        return (
            f"export {variable}={quote(self.token)}\n"
            f"codex mcp add {self.slug} --url {quote(self.mcp_url)} "
            f"--bearer-token-env-var {variable}"
        )

    def curl(self, tool: str = "") -> str:
        """Calls a tool that needs no arguments or, given none, reads the manifest."""
        if not tool:
            return f"curl {quote(f'{self.rest_url}/manifest')} -H {self._header}"
        return (
            f"curl {quote(f'{self.rest_url}/tools/{tool}')} -H {self._header} "
            """-H 'Content-Type: application/json' -d '{"arguments": {}}'"""
        )

    @property
    def _header(self) -> str:
        return quote(f"Authorization: Bearer {self.token}")
