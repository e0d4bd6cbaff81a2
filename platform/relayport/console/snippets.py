"""What a person pastes into a client to connect it to one tenant."""

from dataclasses import dataclass
from shlex import quote

from django.http import HttpRequest
from django.urls import reverse

from relayport_tenants.models import Tenant
from relayport_tools.catalogue.availability import enabled_tools
from relayport_tools.transports.http import absolute_url


def mcp_url(request: HttpRequest, tenant: Tenant) -> str:
    return absolute_url(request, reverse("relayport-mcp", args=[tenant.slug]))


def rest_url(request: HttpRequest, tenant: Tenant) -> str:
    return mcp_url(request, tenant).removesuffix("/mcp")


def _first_tool(tenant: Tenant) -> str:
    """One that is on, only reads and needs no arguments. Our own come before a source's."""
    harmless = [
        tool
        for tool in enabled_tools(tenant)
        if not (tool.is_write or tool.job or tool.follows_jobs or tool.input_schema.get("required"))
    ]
    harmless.sort(key=lambda tool: (bool(tool.deprecated), bool(tool.source), tool.name))
    return harmless[0].name if harmless else ""


@dataclass(frozen=True)
class ConnectionDetails:
    slug: str
    rest_url: str
    token: str
    # What `curl` calls.
    tool: str = ""

    @classmethod
    def of(
        cls, request: HttpRequest, tenant: Tenant, token: str = "<token>"
    ) -> "ConnectionDetails":
        return cls(tenant.slug, rest_url(request, tenant), token, _first_tool(tenant))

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
        """Calls a tool that needs no arguments or, if there is none, reads the manifest."""
        if not (tool := tool or self.tool):
            return f"curl {quote(f'{self.rest_url}/manifest')} -H {self._header}"
        return (
            f"curl {quote(f'{self.rest_url}/tools/{tool}')} -H {self._header} "
            """-H 'Content-Type: application/json' -d '{"arguments": {}}'"""
        )

    @property
    def _header(self) -> str:
        return quote(f"Authorization: Bearer {self.token}")
