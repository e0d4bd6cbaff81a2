"""The self-test as one function. It needs no database, and applies no outbound allow list."""

import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import httpx2
from django.utils.translation import gettext as _

from relayport_tools.contract import TOOL_NAME
from relayport_tools.selftest.checks import RULES
from relayport_tools.selftest.checks.rules import CheckRule, Finding, Skip
from relayport_tools.selftest.report import Check, Report, Status
from relayport_tools.selftest.survey import Observations, survey
from relayport_tools.selftest.wire import BoundedHttp, Limits

MAX_DETAILS = 6
MAX_DETAIL_LENGTH = 300
DEFAULT_LIMITS = Limits()


class UsageError(ValueError):
    """The URL or the token cannot be used at all."""


def run_selftest(
    url: str,
    token: str,
    *,
    write: bool = False,
    samples: Mapping[str, dict[str, Any]] | None = None,
    transport: httpx2.BaseTransport | None = None,
    limits: Limits = DEFAULT_LIMITS,
    download_logo: bool = True,
) -> Report:
    """Checks the connector at `url`, an MCP endpoint or a REST base.

    `samples` gives arguments by tool name. A write tool is called only with `write` and a sample.
    Every request goes through `transport`, on the caller's thread; the default is the network.
    """
    token = token.strip()
    if not re.fullmatch(r"[!-~]+", token):
        raise UsageError(_('The token must be ASCII with no spaces. Leave out the word "Bearer".'))
    address = _address(url)
    with httpx2.Client(transport=transport, trust_env=False) as client:
        client.headers["User-Agent"] = "relayport-selftest"
        http = BoundedHttp(client, limits)
        observed = Observations(token, write, samples or {}, limits, http.replies)
        survey(observed, http, address, download_logo=download_logo)
    checks = tuple(_judge(rule, observed) for rule in RULES)
    return Report(_printable(url, token), observed.transport, checks)


def _address(url: str) -> httpx2.URL:
    advice = _("The URL must be like https://erp.example/mcp, with no user name or password.")
    try:
        address = httpx2.URL(url.strip())
        usable = address.scheme in ("http", "https") and address.host and not address.userinfo
    except (httpx2.InvalidURL, UnicodeError) as error:
        raise UsageError(advice) from error
    if not usable or not 0 <= (address.port or 0) < 2**16:
        raise UsageError(advice)
    # Trying such a URL for MCP would post to a tool that may be a write.
    if re.search(rf"/tools/{TOOL_NAME.pattern}/?$", address.path):
        raise UsageError(_("This is the URL of one tool. Give the part before /tools/."))
    return address


def _judge(rule: CheckRule, observed: Observations) -> Check:
    findings: list[Finding] = []
    try:
        if rule.needs_connection and not observed.transport:
            return Check(rule.name, "skip")
        findings.extend(rule.examine(observed))
    except Skip as reason:
        if not findings:
            return Check(rule.name, "skip", (str(reason),))
    if not findings:
        return Check(rule.name, "pass")
    findings.sort(key=lambda finding: not finding.fails)
    details = list(dict.fromkeys(_printable(finding.text, observed.token) for finding in findings))
    if len(details) > MAX_DETAILS + 1:
        details[MAX_DETAILS:] = [_("and %(count)s more") % {"count": len(details) - MAX_DETAILS}]
    status: Status = "fail" if findings[0].fails else "warn"
    return Check(rule.name, status, tuple(details), str(rule.mend))


def _printable(text: str, token: str) -> str:
    """Text that quotes a connector: without the token, on one line, and safe in a terminal."""
    for spelling in (token, quote(token, safe=""), json.dumps(token)[1:-1], repr(token)[1:-1]):
        text = text.replace(spelling, "***")
    shown = "".join(char if char.isprintable() else " " for char in text[:MAX_DETAIL_LENGTH])
    return shown + ("…" if len(text) > MAX_DETAIL_LENGTH else "")
