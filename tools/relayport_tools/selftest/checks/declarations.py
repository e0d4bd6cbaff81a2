"""What the connector says of itself: the manifest and, over MCP, `tools/list`."""

import base64
import re
from collections import Counter
from typing import Any
from unicodedata import east_asian_width

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from relayport_tools import contract
from relayport_tools.manifests.schemas import compile_schema, describe, published_schema
from relayport_tools.selftest.catalogue import hint, named
from relayport_tools.selftest.checks.rules import (
    CheckRules,
    Findings,
    Skip,
    declared_tools,
    fail,
    needed,
    only_mcp,
    warn,
)
from relayport_tools.selftest.survey import Observations, logo_url
from relayport_tools.selftest.wire import as_object

rules = CheckRules()

MIN_DESCRIPTION_LENGTH = 40
# "200 KB" may mean 200 times 1024 bytes, so only more than that is surely too much.
_SURELY_TOO_LARGE = contract.MAX_LOGO_BYTES * 1024 // 1000
_IMAGE = re.compile(rb"\A\x89PNG\r\n\x1a\n|\A\xff\xd8\xff|\ARIFF.{4}WEBP|<svg[\s>:]", re.DOTALL)
_DATA_URI = re.compile(r"data:([^;,]*)(?:;[^;,]+)*;base64,(.*)", re.DOTALL)


@rules.check(
    "manifest",
    gettext_lazy(
        'Serve JSON with spec "orgrelay-connector/1", a name and 1 to 100 tools, each with a name '
        "and an access of read or write: over MCP as the resource orgrelay://connector/manifest, "
        "over REST at {base}/manifest."
    ),
)
def manifest(observed: Observations) -> Findings:
    reply = needed(observed.manifest_reply, _("Not tried."))
    if not isinstance(observed.manifest, dict):
        said = as_object(as_object(reply.json).get("error")).get("message") or reply.summary
        yield fail("", _("No manifest came back (%(answer)s)."), answer=said)
        return
    # Logo, names and schemas have checks of their own.
    schema = published_schema("manifest")
    schema["properties"]["logo"] = True
    tool = schema["$defs"]["tool"]
    tool["properties"].update(name={"type": "string"}, inputSchema=True, outputSchema=True)
    tool["required"].remove("inputSchema")
    for error in compile_schema(schema).iter_errors(observed.manifest):
        if error.schema_path[-1] == "maxItems":
            yield fail("tools", _("more than %(limit)s"), limit=contract.MAX_TOOLS)
        else:
            yield (warn if _is_null_option(error) else fail)("", describe(error))


def _is_null_option(error: Any) -> bool:
    optional = {
        "description",
        "version",
        "vendor",
        "auth",
        "events",
        "title",
        "token_url",
        "scopes",
    }
    return error.instance is None and error.instance_path[-1] in optional


@rules.check(
    "recommended fields",
    gettext_lazy(
        "Give the manifest a version and a name in en, zh-CN, zh-TW and id, and each tool a title "
        "and an outputSchema."
    ),
)
def recommended_fields(observed: Observations) -> Findings:
    tools = declared_tools(observed)
    if not observed.manifest.get("version"):
        yield warn("version", _("missing"))
    name = as_object(observed.manifest.get("name"))
    if missing := [language for language in contract.LANGUAGES if language not in name]:
        yield warn("name", _("not given in %(languages)s"), languages=", ".join(missing))
    for field in ("title", "outputSchema"):
        if lacking := [tool.name for tool in tools if not tool.declared(field)]:
            yield warn(field, _("missing from %(tools)s"), tools=", ".join(lacking))


@rules.check(
    "names",
    gettext_lazy(
        "Name each tool once, as domain.action in lower case, such as orders.search: 2 to 24 "
        "characters, a dot, then 2 to 40."
    ),
)
def names(observed: Observations) -> Findings:
    for tool in declared_tools(observed):
        if not tool.well_named:
            yield fail(tool.name, _("not of the form domain.action"))
    for name, count in Counter(tool["name"] for tool in named(observed.manifest["tools"])).items():
        if count > 1:
            yield fail(name, _("listed more than once"))


@rules.check(
    "standard domains",
    gettext_lazy(
        "Other domains work, but OrgRelay routes only these to department agents by itself: "
        "orders, inventory, products, customers, purchase, logistics, finance, hr, tickets, seo, "
        "ads, content, tasks, reports."
    ),
)
def standard_domains(observed: Observations) -> Findings:
    domains = {tool.name.partition(".")[0] for tool in declared_tools(observed) if tool.well_named}
    if others := sorted(domains - set(contract.STANDARD_DOMAINS)):
        yield warn(", ".join(others), _("outside the standard domains"))


@rules.check(
    "descriptions",
    gettext_lazy(
        "The AI chooses a tool by its description alone. Say when to use the tool, what it takes "
        "and what it returns."
    ),
)
def descriptions(observed: Observations) -> Findings:
    first_with: dict[str, str] = {}
    for tool in declared_tools(observed):
        given = tool.declared("description") or ""
        text = max(map(str, as_object(given).values() or [given]), key=_weight).strip()
        if not text:
            yield warn(tool.name, _("no description"))
        elif _weight(text) < MIN_DESCRIPTION_LENGTH:
            yield warn(tool.name, _('"%(text)s" says too little'), text=text)
        elif (other := first_with.setdefault(text, tool.name)) != tool.name:
            yield warn(tool.name, _("the same description as %(tool)s"), tool=other)


def _weight(text: str) -> int:
    """The length of a text, counting each wide character, such as a Chinese one, as three."""
    return sum(3 if east_asian_width(char) == "W" else 1 for char in text[:1000])


@rules.check(
    "logo",
    gettext_lazy(
        "Give an https:// URL or a data:image/...;base64, URI of a PNG, JPEG, WebP or SVG of "
        "200 KB or less, or leave logo out."
    ),
)
def logo(observed: Observations) -> Findings:
    given = needed(as_object(observed.manifest).get("logo"), _("The manifest has no logo."))
    if inline := _DATA_URI.fullmatch(str(given)):
        if inline[1].lower().replace("jpg", "jpeg") not in contract.LOGO_TYPES:
            yield fail(inline[1], _("not PNG, JPEG, WebP or SVG"))
        try:
            image = base64.b64decode("".join(inline[2].split()) + "==")
        except ValueError:
            yield fail("", _("The logo is not valid base64."))
            return
    elif not logo_url(observed.manifest):
        yield fail(given, _("neither an https:// URL nor a base64 data: URI"))
        return
    elif (reply := observed.logo) is None:
        raise Skip(_("The logo was not downloaded."))
    elif reply.status != 200:
        # Without an answer the fault may lie in this machine's network.
        finding = fail if reply.status >= 400 else warn
        yield finding(given, _("could not be downloaded: %(answer)s"), answer=reply.summary)
        return
    else:
        image = reply.content
    if not _IMAGE.search(image) or b"<html" in image[:1000].lower():
        yield fail("logo", _("not PNG, JPEG, WebP or SVG"))
    if len(image) > contract.MAX_LOGO_BYTES:
        finding = fail if len(image) > _SURELY_TOO_LARGE else warn
        yield finding("logo", _("%(size)s bytes"), size=len(image))


@rules.check(
    "schemas",
    gettext_lazy(
        'Give each tool an inputSchema that is valid JSON Schema with type "object", only local '
        "$ref, and property names of letters, digits, _ . and -. An outputSchema must be valid too."
    ),
)
def schemas(observed: Observations) -> Findings:
    for tool in declared_tools(observed):
        if tool.declared("inputSchema") is None:
            yield fail(tool.name, _("no inputSchema"))
        for source in (tool.entry, tool.listing):
            for field in ("inputSchema", "outputSchema"):
                if source.get(field) is not None:
                    yield from _schema_faults(f"{tool.name} {field}", field, source[field])


def _schema_faults(subject: str, field: str, schema: Any) -> Findings:
    if not isinstance(schema, dict):
        yield fail(subject, _("not a JSON object"))
        return
    try:
        compile_schema(schema)
    except ValueError as error:
        yield fail(subject, describe(error))
    if field == "inputSchema":
        if schema.get("type") != "object":
            yield fail(subject, _('type is not "object"'))
        for name in as_object(schema.get("properties")):
            # The length limit in the pattern is our own, so only the characters are checked.
            if not name or not all(map(contract.PROPERTY_NAME.fullmatch, name)):
                yield fail(subject, _('"%(name)s" is not a valid property name'), name=name)


@rules.check(
    "tools/list",
    gettext_lazy(
        "List exactly the manifest's tools in tools/list, each with the same inputSchema. There, "
        "a title or description is a plain string."
    ),
)
def tools_list(observed: Observations) -> Findings:
    only_mcp(observed)
    if observed.listing_error:
        yield fail("tools/list", observed.listing_error)
        return
    for tool in declared_tools(observed):
        if not tool.listing:
            yield fail(tool.name, _("in the manifest, but not in tools/list"))
            continue
        if "inputSchema" not in tool.listing:
            yield fail(tool.name, _("no inputSchema"))
        elif _arguments(tool.listing["inputSchema"]) != _arguments(tool.input_schema):
            yield fail(tool.name, _("other arguments than in the manifest"))
        for field in ("title", "description"):
            if not isinstance(tool.listing.get(field, ""), str):
                yield warn(tool.name, _("%(field)s is not a string"), field=field)
    for listing in named(observed.listed):
        if listing["name"] not in observed.tools:
            yield fail(listing["name"], _("in tools/list, but not in the manifest"))


def _arguments(schema: Any) -> set[str]:
    return set(as_object(as_object(schema).get("properties")))


@rules.check(
    "readOnlyHint consistent",
    gettext_lazy(
        "In tools/list, set annotations.readOnlyHint to true for each tool whose access is read "
        "and to false for the rest. Until then OrgRelay treats the tool as a write."
    ),
)
def read_only_hint(observed: Observations) -> Findings:
    only_mcp(observed)
    listed = [tool for tool in declared_tools(observed) if tool.listing]
    for tool in needed(listed, _("tools/list gave none of the manifest's tools.")):
        access, given = tool.entry.get("access"), hint(tool.listing)
        if not isinstance(given, bool):
            yield fail(tool.name, _("readOnlyHint is missing or not a boolean"))
        elif access in ("read", "write") and given != (access == "read"):
            problem = _("access is %(access)s but readOnlyHint is %(hint)s")
            yield fail(tool.name, problem, access=access, hint=str(given).lower())
