"""The release, taken from git history, and a deployment that runs either it or today's code."""

import io
import os
import subprocess
import sys
import tarfile

import pytest

from tests.fixtures.deployment import CHECKOUT, Deployment
from tests.fixtures.installs import uv
from tests.fixtures.programs import program
from tests.fixtures.waiting import wait_until

RELEASE = "f8a8b36"
ITS_DJANGO = ("--no-deps", "--no-compile", "django==5.2.*")
SOURCE_ROOTS = ("platform", "tenants", "tools", "events", "examples")
VENDOR = {
    "RELAYPORT_APPS": "tests.system.upgrade.ledger",
    "RELAYPORT_TOOLSETS": "relayport_erp.toolsets,tests.system.upgrade.ledger.tools",
    "RELAYPORT_OUTBOUND_ALLOW": "127.0.0.0/8",
}
PATIENCE = 90


def install_release(folder):
    """Returns the variables under which Python finds it before today's code."""

    def git(*arguments):
        return subprocess.run([program("git"), *arguments], cwd=CHECKOUT, capture_output=True)

    if not (CHECKOUT / ".git").exists():
        pytest.skip("the release comes from git history, and this copy has none")
    archive = git("archive", RELEASE, *SOURCE_ROOTS)
    if archive.returncode and git("rev-parse", "--is-shallow-repository").stdout == b"true\n":
        pytest.skip(f"this clone is too shallow to hold {RELEASE}: run git fetch --unshallow")
    assert archive.returncode == 0, archive.stderr
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extraction_filter = getattr(tarfile, "data_filter", None)
        files.extractall(folder)
    # The release runs only on its own Django, so today's code may open its data with a newer one.
    libraries = folder / "libraries"
    uv("pip", "install", "--python", sys.executable, "--target", libraries, *ITS_DJANGO)
    roots = [*(folder / root for root in SOURCE_ROOTS), libraries]
    return {"PYTHONPATH": os.pathsep.join(map(str, roots))}


class Site(Deployment):
    """A deployment with the vendor's app, driven only through its public interfaces."""

    def __init__(self, data_dir, env=None, demo=False):
        super().__init__(env=VENDOR | (env or {}), data_dir=data_dir, demo=demo, workers=1)

    def manage(self, method, path, body=None):
        response = self.api(method, path, json=body)
        assert response.is_success, response.text
        return response.content and response.json()

    def read(self, tool, arguments=None, **options):
        response = self.call(tool, arguments, **options)
        assert response.status_code == 200, response.text
        return response.json()

    def write(self, tool, arguments, key="", approval=""):
        """`arguments` is JSON text, so that a number is sent as it is spelt."""
        headers = {
            "Authorization": f"Bearer {self.tenant()['token']}",
            "Content-Type": "application/json",
            "Idempotency-Key": key,
            "X-OrgRelay-Approval-Id": approval,
        }
        return self.http.post(
            f"/t/acme/tools/{tool}",
            content=f'{{"arguments": {arguments}}}',
            headers={name: value for name, value in headers.items() if value},
        )

    def entries(self):
        return self.read("ledger.show")["entries"]

    def ended(self, job_id):
        """Waits for the job; returns what `jobs.get` says of it."""

        def ended():
            job = self.read("jobs.get", {"job_id": job_id})
            return job.get("finished_at") and job

        return wait_until(ended, PATIENCE, interval=0.3)

    def result_pages(self, job_id):
        pages = [self.ended(job_id)]
        while cursor := pages[-1].get("next_cursor"):
            pages.append(self.read("jobs.get", {"job_id": job_id, "cursor": cursor}))
        return pages

    def held(self, started_by):
        """The held write whose call had this approval id, if there is one."""
        calls = self.manage("GET", f"tenants/acme/audit/?approval_id={started_by}")["results"]
        call_ids = {entry["call_id"] for entry in calls}
        writes = self.manage("GET", "unknown-writes/")["results"]
        return next((write for write in writes if write["call_id"] in call_ids), None)
