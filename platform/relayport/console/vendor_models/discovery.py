"""Finds the `admin.py` modules that add models to the console."""

from importlib import import_module  # noqa: TID251 (Django's convention names these modules)
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from django.apps import apps


def import_admin_modules() -> None:
    """Not Django's `autodiscover`, which would fill the admin of a host that keeps that off."""
    for app in apps.get_app_configs():
        spec: Any = find_spec(f"{app.name}.admin") if hasattr(app.module, "__path__") else None
        if spec and spec.has_location and b"relayport" in Path(spec.origin).read_bytes():
            import_module(spec.name)
