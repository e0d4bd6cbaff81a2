"""A whole host project in one file. Given a database's URL, it serves a write and reports.

test_host_pins.py runs it in environments of its own, so it imports nothing from the tests.
"""

import json
import secrets
import sys
from importlib import import_module
from io import StringIO

import django
import environ
from cryptography.fernet import Fernet
from django.apps import apps
from django.conf import settings
from django.core.management import call_command, get_commands, load_command_class
from django.test import Client
from django.urls import include, path

import relayport
from relayport.server_extra import missing_modules

DJANGO_APPS = ("admin", "auth", "contenttypes", "messages", "sessions", "staticfiles")
TEMPLATE_CONTEXT = [
    "django.template.context_processors.request",
    "django.contrib.auth.context_processors.auth",
    "django.contrib.messages.context_processors.messages",
]
urlpatterns = []


def start(database_url):
    own_apps = [*(f"django.contrib.{name}" for name in DJANGO_APPS), "relayport_erp"]
    settings.configure(
        ALLOWED_HOSTS=["testserver"],
        DATABASES={"default": environ.Env.db_url_config(database_url)},
        DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
        INSTALLED_APPS=relayport.with_apps(own_apps),
        MIDDLEWARE=[
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
            "django.contrib.messages.middleware.MessageMiddleware",
        ],
        RELAYPORT_AUDIT_KEY=Fernet.generate_key().decode(),
        RELAYPORT_ENCRYPTION_KEYS=[Fernet.generate_key().decode()],
        RELAYPORT_TOOLSETS=["relayport_erp.toolsets"],
        ROOT_URLCONF=__name__,
        SECRET_KEY=secrets.token_hex(),
        STATIC_URL="/static/",
        TEMPLATES=[
            {
                "BACKEND": "django.template.backends.django.DjangoTemplates",
                "APP_DIRS": True,
                "OPTIONS": {"context_processors": TEMPLATE_CONTEXT},
            }
        ],
    )
    django.setup()
    urlpatterns.append(path("relayport/", include("relayport.urls")))
    urlpatterns.append(path("", include("relayport.well_known_urls")))
    urlpatterns.append(path("admin/", import_module("django.contrib.admin").site.urls))
    call_command("check")
    call_command("migrate", verbosity=0)
    call_command("makemigrations", check_changes=True, stdout=StringIO())
    for name, app in get_commands().items():
        if app.startswith("relayport"):
            load_command_class(app, name)


def write_twice():
    acme = import_module("relayport.testing.kit").Kit().tenant("acme")
    customers = apps.get_model("relayport_erp.Customer").objects
    customers.create(tenant=acme.tenant, name="Sample", folded_name="sample")
    return [
        Client()
        .post(
            "/relayport/t/acme/tools/customers.add_note",
            {"arguments": {"customer": "Sample", "note": "Called back"}},
            content_type="application/json",
            headers={"Authorization": f"Bearer {acme.token}", "Idempotency-Key": "once"},
        )
        .json()
        for _ in range(2)
    ]


def console_status():
    browser = Client()
    browser.force_login(apps.get_model("auth.User").objects.create_superuser("root"))
    return browser.get("/relayport/admin/").status_code


if __name__ == "__main__":
    start(sys.argv[1])
    report = {
        "django": django.__version__,
        "missing": missing_modules(),
        "answers": write_twice(),
        "console": console_status(),
    }
    print(json.dumps(report))
