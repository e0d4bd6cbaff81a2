"""Builds an imported tool's title and description from the document's text."""

from relayport_tools.sources.operations import Schema
from relayport_tools.sources.reading.naming import prose

MAX_TITLE, MAX_DESCRIPTION = 80, 800
_FIELDS_NAMED = 12


def title_of(summary: str) -> str:
    """The document's summary as a title. `wording.titles` replaces a missing or useless one."""
    return prose(summary, MAX_TITLE).rstrip(".")


def description_of(*parts: str, output: Schema | None, paged: bool) -> str:
    """The document's own words, then what comes back: an AI chooses tools by this text alone."""
    sentences: list[str] = []
    for text in filter(None, (prose(part, MAX_DESCRIPTION) for part in parts)):
        sentences = [each for each in sentences if not text.startswith(each.rstrip("."))]
        sentences.append(text if text[-1] in ".!?…。" else f"{text}.")
    record = output["properties"]["items"]["items"] if output and paged else output or {}
    fields = list(record.get("properties", ()))
    named = ", ".join(fields[:_FIELDS_NAMED]) + (" and more" if fields[_FIELDS_NAMED:] else "")
    if paged:
        sentences.append(
            f"Returns a page of items with {named}." if named else "Returns a page of items."
        )
    elif named:
        sentences.append(f"Returns {named}.")
    return prose(" ".join(sentences), MAX_DESCRIPTION * 2)
