"""Makes every request of a run and records the responses, which the checks then examine."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import httpx2

from relayport_tools.contract import MAX_PAGE_SIZE
from relayport_tools.selftest import arguments
from relayport_tools.selftest.arguments import Arguments
from relayport_tools.selftest.catalogue import PublishedTool, read_catalogue
from relayport_tools.selftest.clients import Client, McpClient, Outcome, RestClient
from relayport_tools.selftest.wire import BoundedHttp, HttpAnswer, LimitReached, Limits, as_object


@dataclass
class PagePair:
    first: Outcome
    second: Outcome | None = None


@dataclass
class Write:
    first: Outcome
    replay: Outcome | None = None
    conflict: Outcome | None = None


@dataclass
class Observations:
    token: str = field(repr=False)
    write: bool
    samples: Mapping[str, Arguments]
    limits: Limits
    replies: list[HttpAnswer]
    made_up_token: str = field(default_factory=lambda: f"selftest-{secrets.token_hex(16)}")
    stopped: str = ""
    transport: str = ""
    initialize_result: dict[str, Any] = field(default_factory=dict)
    acknowledgement: HttpAnswer | None = None
    listed: list[Any] | None = None
    listing_error: str = ""
    manifest_reply: HttpAnswer | None = None
    manifest: Any = None
    logo: HttpAnswer | None = None
    tools: dict[str, PublishedTool] = field(default_factory=dict)
    wrong_token: Outcome | None = None
    no_token: Outcome | None = None
    manifest_with_wrong_token: HttpAnswer | None = None
    unknown_tool: Outcome | None = None
    invalid: list[Outcome] = field(default_factory=list)
    reads: list[Outcome] = field(default_factory=list)
    uncalled: list[str] = field(default_factory=list)
    pagings: list[PagePair] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)

    @property
    def calls(self) -> list[Outcome]:
        """The calls with valid arguments, each write counted once."""
        return self.reads + [write.first for write in self.writes]

    @property
    def results(self) -> list[Outcome]:
        return [call for call in self.calls if call.succeeded]


def survey(
    observed: Observations, http: BoundedHttp, url: httpx2.URL, *, download_logo: bool
) -> None:
    try:
        if client := _connect(observed, http, url):
            _Survey(observed, client).run()
    except LimitReached as reason:
        observed.stopped = str(reason)
    if download_logo and not observed.stopped and (logo := logo_url(observed.manifest)):
        observed.logo = http.send_once("logo", logo, {})


def logo_url(manifest: Any) -> httpx2.URL | None:
    try:
        url = httpx2.URL(str(as_object(manifest).get("logo")))
        return url if url.scheme == "https" and url.host else None
    except (httpx2.InvalidURL, UnicodeError):
        return None


def _connect(observed: Observations, http: BoundedHttp, url: httpx2.URL) -> Client | None:
    """MCP if the URL answers `initialize`, else REST if a manifest lies under it."""
    mcp = McpClient(http, url, observed.token)
    mcp.initialize()
    if mcp.initialize_result:
        observed.transport = mcp.transport
        observed.initialize_result, observed.acknowledgement = (
            mcp.initialize_result,
            mcp.acknowledgement,
        )
        observed.listed, observed.listing_error = mcp.list_tools()
        observed.manifest_reply, observed.manifest = mcp.read_manifest()
        return mcp
    probes = len(http.replies)
    rest = RestClient(http, url, observed.token)
    reply, manifest = rest.read_manifest()
    if not as_object(manifest).keys() & {"spec", "tools"}:
        return None
    del http.replies[:probes]  # A REST connector may answer a POST to its base in any way.
    observed.transport, observed.manifest_reply, observed.manifest = rest.transport, reply, manifest
    return rest


class _Survey:
    def __init__(self, observed: Observations, client: Client) -> None:
        self.observed, self.client = observed, client
        observed.tools = read_catalogue(observed.manifest, observed.listed)
        self.callable = {name: tool for name, tool in observed.tools.items() if tool.well_named}
        # Tools with samples come first, then those that need no arguments. Values from their
        # results are used as arguments for the rest.
        self.readers = sorted(
            (tool for tool in self.callable.values() if tool.read_only),
            key=lambda tool: (tool.name not in observed.samples, bool(arguments.required(tool))),
        )
        self.no_such_tool = f"selftest.missing_{secrets.token_hex(4)}"

    def run(self) -> None:
        self.try_bad_tokens()
        self.observed.unknown_tool = self.client.call(self.no_such_tool, {})
        self.try_invalid_arguments()
        self.read()
        self.try_missing_record()
        if self.observed.write:
            self.write()

    def try_bad_tokens(self) -> None:
        wrong = self.observed.made_up_token
        name, given = self.no_such_tool, {}
        if self.readers:
            name, given = self.readers[0].name, self.arguments_for(self.readers[0], {}) or {}
        self.observed.wrong_token = self.client.call(name, given, token=wrong)
        self.observed.no_token = self.client.call(name, given, token="")
        self.observed.manifest_with_wrong_token = self.client.read_manifest(wrong)[0]

    def try_invalid_arguments(self) -> None:
        tried = set()
        for tool in self.readers[: self.observed.limits.read_tools]:
            for fault, given in arguments.invalid_samples(tool):
                if fault not in tried:
                    outcome = self.client.call(tool.name, given)
                    if not is_forbidden(outcome):
                        tried.add(fault)
                        self.observed.invalid.append(outcome)

    def arguments_for(self, tool: PublishedTool, seen: Mapping[str, Any]) -> Arguments | None:
        sample = self.observed.samples.get(tool.name)
        return arguments.valid(tool, seen) if sample is None else sample

    def read(self) -> None:
        seen: dict[str, dict[str, Any]] = {"": {}}
        for position, tool in enumerate(self.readers):
            in_domain = seen.setdefault(tool.name.partition(".")[0], {})
            within_limit = position < self.observed.limits.read_tools
            given = self.arguments_for(tool, seen[""] | in_domain) if within_limit else None
            if given is None:
                self.observed.uncalled.append(tool.name)
                continue
            outcome = self.call_reader(tool, given)
            for key, value, _holder in arguments.leaves(outcome.result):
                if value is not None:
                    in_domain.setdefault(key, value)
                    seen[""].setdefault(key, value)
            if outcome.succeeded and {"cursor", "limit"} <= tool.properties.keys():
                self.try_paging(tool, given)

    def call_reader(self, tool: PublishedTool, given: Arguments) -> Outcome:
        outcome = self.call(tool, given)
        self.observed.reads.append(outcome)
        return outcome

    def try_paging(self, tool: PublishedTool, given: Arguments) -> None:
        sizes = [n for n in range(1, MAX_PAGE_SIZE + 1) if tool.accepts({**given, "limit": n})]
        if not sizes or len(self.observed.pagings) >= self.observed.limits.paged_tools:
            return
        smallest = {**given, "limit": sizes[0]}
        paging = PagePair(self.call_reader(tool, smallest))
        self.observed.pagings.append(paging)
        cursor = as_object(paging.first.result).get("next_cursor")
        if cursor and isinstance(cursor, str):
            paging.second = self.call_reader(tool, {**smallest, "cursor": cursor})
            self.call_reader(tool, {**given, "limit": sizes[-1]})

    def try_missing_record(self) -> None:
        """Asks for a record that cannot exist, to see a business error."""
        for tool in self.readers[: self.observed.limits.read_tools]:
            given = arguments.valid(tool, {}) or {}
            if arguments.NO_SUCH_RECORD in given.values() and "cursor" not in tool.properties:
                self.call_reader(tool, given)
                return

    def write(self) -> None:
        for name, sample in self.observed.samples.items():
            tool = self.callable.get(name)
            if tool is None or tool.read_only:
                continue
            approval_id = f"selftest_{secrets.token_hex(8)}"
            write = Write(self.call(tool, sample, approval_id))
            self.observed.writes.append(write)
            if write.first.succeeded:
                write.replay = self.call(tool, sample, approval_id)
                if (changed := arguments.altered(tool, sample)) is not None:
                    write.conflict = self.call(tool, changed, approval_id)

    def call(self, tool: PublishedTool, given: Arguments, approval_id: str = "") -> Outcome:
        outcome = self.client.call(tool.name, given, approval_id)
        if self.client.transport == "rest":
            outcome.result = _unwrapped(tool, outcome.result)
        return outcome


def is_forbidden(outcome: Outcome) -> bool:
    return outcome.reply.status == 403 or outcome.code == "forbidden"


def _unwrapped(tool: PublishedTool, body: Any) -> Any:
    """The contract does not show a REST result's body: take it bare, or in `result` or `data`."""
    declared = as_object(as_object(tool.declared("outputSchema")).get("properties"))
    for key in {"result", "data"} - declared.keys():
        if as_object(body).keys() <= {key, "ok"} and isinstance(as_object(body).get(key), dict):
            return body[key]
    return body
