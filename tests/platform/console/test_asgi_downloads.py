"""Downloads through Django's own ASGI handler."""

import asyncio
import io
import threading
import zipfile

import pytest
from django.core.handlers.asgi import ASGIHandler
from django.test import override_settings
from django.urls import path

from relayport.console.downloads import Download

steps = []


def numbers(request):
    def chunks():
        try:
            for number in range(1000):
                steps.append(("made", threading.get_ident()))
                yield b"%d\n" % number
        finally:
            steps.append(("closed", threading.get_ident()))

    steps[:] = [("view", threading.get_ident())]
    # Kept, so that only an explicit close ends it.
    numbers.chunks = chunks()
    return Download(numbers.chunks, "numbers.txt", "text/plain")


urlpatterns = [path("numbers", numbers)]


def fetch(url, headers=(), *, method="GET", leave_after=None):
    """The status and the body's parts."""
    route, _, query = url.partition("?")
    scope = {"type": "http", "method": method, "path": route, "query_string": query.encode()}
    scope["headers"] = [(b"host", b"testserver"), *headers]
    sent = []

    async def talk():
        inbox = asyncio.Queue()
        inbox.put_nowait({"type": "http.request"})

        async def send(message):
            sent.append(message)
            if len(sent) - 1 == leave_after:
                inbox.put_nowait({"type": "http.disconnect"})
                await asyncio.Event().wait()

        await asyncio.wait_for(ASGIHandler()(scope, inbox.get, send), 60)

    asyncio.run(talk())
    return sent[0]["status"], [message.get("body", b"") for message in sent[1:]]


@pytest.mark.parametrize("middleware", [[], ["django.middleware.gzip.GZipMiddleware"]])
def test_chunks_are_made_as_they_are_sent_on_the_views_thread_until_the_client_leaves(middleware):
    with override_settings(ROOT_URLCONF=__name__, MIDDLEWARE=middleware):
        status, parts = fetch("/numbers", [(b"accept-encoding", b"gzip")], leave_after=1)

    assert (status, len(parts)) == (200, 1)
    assert len(steps) <= 3 and len({thread for _, thread in steps}) == 1
    assert numbers.chunks.gi_frame is None


@pytest.mark.django_db(transaction=True)
# Django warns whenever it reads a stream whole.
@pytest.mark.filterwarnings("error:StreamingHttpResponse must consume")
def test_every_export_streams(acme, api):
    key = [(b"authorization", f"Bearer {api.key}".encode())]

    def download(url, method="GET"):
        status, parts = fetch(f"/api/v1/{url}", key, method=method)
        assert status == 200, parts
        return b"".join(parts)

    assert b"tenant.create" in download("tenants/acme/audit/export/?format=csv")
    assert b"tenant.create" in download("tenants/acme/audit/export/?format=jsonl")
    archive = zipfile.ZipFile(io.BytesIO(download("tenants/acme/export/", "POST")))
    assert archive.testzip() is None and "contents.json" in archive.namelist()
