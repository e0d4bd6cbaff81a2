import gc
import pkgutil
from pathlib import Path

import pytest
from django.utils import translation
from hypothesis import HealthCheck, settings

from relayport.cli import GC_THRESHOLD

gc.set_threshold(GC_THRESHOLD)

pytest_plugins = [
    f"tests.fixtures.{module.name}"
    for module in pkgutil.iter_modules([str(Path(__file__).parent / "fixtures")])
]
# Fixture modules import one another, so some load before pytest gets to them.
pytest.register_assert_rewrite(*pytest_plugins)

settings.register_profile(
    "repeatable",
    derandomize=True,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("repeatable")


@pytest.fixture(autouse=True)
def default_language():
    """Django's test client leaves the language of its last request active."""
    yield
    translation.deactivate()
