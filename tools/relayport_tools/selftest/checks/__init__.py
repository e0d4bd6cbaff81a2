"""Every check, in the order of the report."""

from relayport_tools.selftest.checks import (
    connection,
    declarations,
    errors,
    formats,
    results,
    writes,
)

RULES = [
    rule
    for module in (connection, declarations, errors, results, formats, writes)
    for rule in module.rules
]
