"""The names and limits of `orgrelay-connector/1`, and the limits that we add to them."""

import re

SPEC = "orgrelay-connector/1"
MANIFEST_URI = "orgrelay://connector/manifest"
LANGUAGES = ("en", "zh-CN", "zh-TW", "id")

# Match these with `fullmatch`.
TOOL_NAME = re.compile(r"[a-z][a-z0-9_]{1,23}\.[a-z][a-z0-9_]{1,39}")
PROPERTY_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")

STANDARD_DOMAINS = (
    "orders",
    "inventory",
    "products",
    "customers",
    "purchase",
    "logistics",
    "finance",
    "hr",
    "tickets",
    "seo",
    "ads",
    "content",
    "tasks",
    "reports",
)

MAX_TOOLS = 100
MAX_LOGO_BYTES = 200_000
LOGO_TYPES = ("image/png", "image/jpeg", "image/webp", "image/svg+xml")
MAX_RESULT_BYTES = 100_000
MAX_JOB_RESULT_BYTES = 20_000_000
DEFAULT_PAGE_SIZE = 20
MAX_PAGE_SIZE = 100
CALLER_TIMEOUT_SECONDS = 20

MAX_BODY_BYTES = 1_000_000
MAX_NESTING = 64
# Of an idempotency key, an approval id, and each field of an actor.
MAX_IDENTIFIER_LENGTH = 255

MCP_ACTOR = "orgrelay/actor"
MCP_APPROVAL_ID = "orgrelay/approval_id"
MCP_IDEMPOTENCY_KEY = "orgrelay/idempotency_key"
REST_ACTOR = "X-OrgRelay-Actor"
REST_APPROVAL_ID = "X-OrgRelay-Approval-Id"
REST_IDEMPOTENCY_KEY = "Idempotency-Key"
