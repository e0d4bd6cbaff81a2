"""Refuse, at start and by name, definitions that break the contract."""

from typing import Any

from django.core import checks

from relayport_tools.authoring.definitions import DefinitionError
from relayport_tools.catalogue import manifest, registry


@checks.register("relayport")
def check_definitions(**kwargs: Any) -> list[checks.CheckMessage]:
    try:
        registry.python_tools()
        manifest.connector_details()
    except DefinitionError as error:
        return [checks.Error(str(error), id="relayport.E001")]
    return []
