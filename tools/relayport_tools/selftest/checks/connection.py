"""Reaching the connector, and how it behaves as an HTTP server."""

import math

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from relayport_tools.selftest.checks.rules import (
    CheckRules,
    Findings,
    Skip,
    answer_to,
    fail,
    needed,
    only_mcp,
    warn,
)
from relayport_tools.selftest.clients import PROTOCOLS
from relayport_tools.selftest.survey import Observations
from relayport_tools.selftest.wire import as_object

rules = CheckRules()


@rules.check(
    "connection",
    gettext_lazy(
        "Check the URL and the token. An MCP URL answers a POST of initialize; a REST base has "
        "the manifest at {base}/manifest. If the run stopped early, mend the cause and run again."
    ),
    needs_connection=False,
)
def connection(observed: Observations) -> Findings:
    if observed.stopped:
        yield fail(_("Stopped early"), observed.stopped)
    if observed.transport:
        return
    if any(reply.status in (401, 403) for reply in observed.replies):
        yield fail("", _("The token was refused."))
    for reply in observed.replies:
        attempt = _("As MCP") if reply.label == "initialize" else _("As REST")
        said = as_object(as_object(reply.json).get("error")).get("message")
        yield fail(attempt, f"{reply.summary}, {said}" if said else reply.summary)


@rules.check(
    "MCP handshake",
    gettext_lazy(
        "Answer initialize with protocolVersion 2025-06-18 or 2025-03-26, serverInfo and "
        "capabilities {tools, resources}, and a notification with 202 and no body."
    ),
)
def handshake(observed: Observations) -> Findings:
    only_mcp(observed)
    if (version := observed.initialize_result.get("protocolVersion")) not in PROTOCOLS:
        yield fail("protocolVersion", _("%(value)s is not supported"), value=version)
    if not isinstance(observed.initialize_result.get("serverInfo"), dict):
        yield fail("serverInfo", _("missing"))
    for capability in ("tools", "resources"):
        if capability not in as_object(observed.initialize_result.get("capabilities")):
            yield fail(f"capabilities.{capability}", _("missing"))
    if (reply := observed.acknowledgement) and (reply.status != 202 or reply.content):
        finding = warn if 200 <= reply.status < 400 else fail
        yield finding(reply.label, _("got %(answer)s, not an empty 202"), answer=reply.summary)


@rules.check(
    "401",
    gettext_lazy(
        "Check the token before anything else, and answer a missing, wrong or revoked one with "
        "plain HTTP 401."
    ),
)
def authentication(observed: Observations) -> Findings:
    wrong, missing = answer_to(observed.wrong_token), answer_to(observed.no_token)
    if wrong.tool not in observed.tools and wrong.reply.status == 404:
        raise Skip(_("There is no read tool to try a wrong token on."))
    if wrong.reply.status != 401:
        yield fail(wrong.tool, _("a wrong token got %(answer)s"), answer=wrong.summary)
    if missing.reply.status != 401:
        finding = warn if missing.reply.status in (400, 403) else fail
        yield finding(missing.tool, _("no token got %(answer)s"), answer=missing.summary)
    if (manifest := observed.manifest_with_wrong_token) and manifest.status != 401:
        yield warn("manifest", _("a wrong token got %(answer)s"), answer=manifest.summary)


@rules.check(
    "redirects",
    gettext_lazy(
        "OrgRelay follows no redirect. Answer at the URL as given, with or without a trailing "
        "slash, or bind the final URL."
    ),
    needs_connection=False,
)
def redirects(observed: Observations) -> Findings:
    for reply in needed([reply for reply in observed.replies if reply.status], _("Not tried.")):
        if reply.redirected:
            yield fail(reply.label, f"HTTP {reply.status}, {reply.headers.get('location', '')}")


@rules.check("rate limiting", gettext_lazy("Send Retry-After, in seconds, with every 429."))
def rate_limiting(observed: Observations) -> Findings:
    throttled = [reply for reply in observed.replies if reply.status == 429]
    for reply in needed(throttled, _("The connector never answered 429.")):
        if reply.retry_after is None:
            yield fail(reply.label, _("429 without a valid Retry-After"))


@rules.check(
    "latency",
    gettext_lazy(
        "Answer 19 calls in 20 within 2 seconds, and all within 5. For long work, return a job "
        "id and offer a second tool that fetches the result."
    ),
)
def latency(observed: Observations) -> Findings:
    replies = sorted(observed.replies, key=lambda reply: reply.seconds)
    usual = replies[math.ceil(len(replies) * 0.95) - 1]
    for reply in reversed(replies):
        if reply.seconds > observed.limits.too_slow_seconds:
            yield fail(reply.label, f"{reply.seconds:.1f} s")
        elif min(reply.seconds, usual.seconds) > observed.limits.slow_seconds:
            yield warn(reply.label, f"{reply.seconds:.1f} s")
