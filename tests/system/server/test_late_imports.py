import os
import subprocess
import sys

START = """
import sys
import relayport.wsgi
from django.urls import get_resolver
get_resolver().url_patterns
print(*sys.modules)
"""


def test_a_web_process_starts_without_the_slow_optional_libraries():
    environment = os.environ | {"DJANGO_SETTINGS_MODULE": "relayport.settings.offline"}
    command = [sys.executable, "-c", START]
    modules = subprocess.check_output(command, env=environment, text=True, timeout=120).split()
    assert "relayport_tools.sources.calling.sending" in modules
    assert not {"mcp", "opentelemetry.exporter"} & set(modules)
