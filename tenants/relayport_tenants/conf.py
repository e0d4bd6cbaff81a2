"""Settings with defaults, declared beside the code that they govern."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeVar

import environ
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.dispatch import receiver

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Setting(Generic[T]):
    """A Django setting, else the environment variable of that name, else the default.

    The default's type says how the variable is read: lists are comma-separated, dicts are JSON.
    """

    name: str
    default: T

    @property
    def value(self) -> T:
        return _read(self)


@cache
def _read(setting: Setting[Any]) -> Any:
    if hasattr(settings, setting.name):
        return getattr(settings, setting.name)
    env = environ.Env()
    try:
        if isinstance(setting.default, dict):
            return env.json(setting.name, default=setting.default)
        return env(setting.name, cast=type(setting.default), default=setting.default)
    except ValueError as error:
        kind = type(setting.default).__name__
        raise ImproperlyConfigured(f"{setting.name} must be of type {kind}.") from error


@receiver(setting_changed)
def _forget_values(**kwargs: Any) -> None:
    _read.cache_clear()


REDIS_URL: Setting[str] = Setting("REDIS_URL", "")
PUBLIC_URL: Setting[str] = Setting("RELAYPORT_PUBLIC_URL", "")
