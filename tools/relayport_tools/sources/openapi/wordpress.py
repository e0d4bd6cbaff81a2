"""Works around WordPress's API documents, which declare encodings that PHP does not parse.

Given `tags=1&tags=2`, PHP keeps only the last value, and it treats an object sent as JSON as a
string. It reports no error, so requests must use brackets: `tags[0]=1&title[raw]=Hi`.
"""

import re
from dataclasses import replace

from relayport_tools.sources.schemas.inputs import Input
from relayport_tools.sources.schemas.references import References

_ROUTES = re.compile(r"/wp-json(/|$)|/w[pc]/v[0-9]/")


def is_wordpress(address: str) -> bool:
    return bool(_ROUTES.search(address))


def with_brackets(inputs: list[Input], media_type: str, references: References) -> list[Input]:
    """`media_type` is that of the request's body."""
    places = ("query",) if "json" in media_type else ("query", "field")
    return [
        replace(each, parameter=each.parameter.model_copy(update={"style": "deepObject"}))
        if each.parameter.location in places
        and {"array", "object"}.intersection(references.types(each.schema))
        else each
        for each in inputs
    ]
