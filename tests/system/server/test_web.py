"""The real web server: request ids, logs, metrics, bodies and restarts."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from relayport.local.processes import free_port, port_is_free
from tests.fixtures.deployment import CHECKOUT, clean_environment
from tests.fixtures.services import pgbouncer
from tests.fixtures.waiting import wait_until

NGINX_CONFIG = """
daemon off; pid nginx.pid; events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .;
    fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    upstream relayport {{
        server 127.0.0.1:{0} max_fails=0;
        server 127.0.0.1:{1} max_fails=0;
    }}
    server {{
        listen 127.0.0.1:{port};
        location / {{
            proxy_pass http://relayport;
            proxy_http_version 1.1;
        }}
    }}
}}
"""


def scrape(deployment):
    token = deployment.environment["RELAYPORT_METRICS_TOKEN"]
    text = deployment.http.get("/metrics", headers={"Authorization": f"Bearer {token}"}).text
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


@pytest.mark.parametrize("path", ["/t/", "/t/acme", "/t/acme/no/such/route", "/t/%ff/x"])
def test_an_unknown_tenant_route_answers_in_json(deployment, path):
    response = deployment.http.get(path)
    assert (response.status_code, response.json()["error"]["code"]) == (404, "not_found")


@pytest.mark.parametrize(
    "parameter", ["a*=bogus''%41", "charset=hex", "charset=idna", "charset=undefined"]
)
@pytest.mark.parametrize("path", ["/t/acme/mcp", "/oauth/token", "/api/v1/tenants/"])
def test_an_unreadable_content_type_is_no_crash(deployment, path, parameter):
    headers = {"Content-Type": f"application/x-www-form-urlencoded; {parameter}"}
    response = deployment.http.post(f"{path}?a=%ff", headers=headers, content=b"a=b")
    assert response.status_code in (400, 401)


def test_an_admins_language_does_not_reach_a_tenants_caller(deployment):
    for _turn in range(20):
        deployment.http.get("/admin/login/", headers={"Accept-Language": "zh-CN"})
        assert deployment.http.get("/t/acme/manifest").json()["error"]["message"].isascii()


def test_probes_need_no_public_host_name(deployment):
    for path in ("/healthz", "/readyz"):
        assert deployment.http.get(path, headers={"Host": "10.1.2.3"}).json() == {"status": "ok"}


def test_static_files_need_no_collectstatic(deployment):
    assert deployment.http.get("/static/admin/js/core.js").status_code == 200


def test_the_callers_request_id_comes_back_and_is_logged(deployment):
    headers = {"X-Request-ID": "trace-7"}
    response = deployment.call("inventory.get", {"sku": "TEST-1"}, headers=headers)
    assert response.headers["X-Request-ID"] == "trace-7"
    [line] = [json.loads(line) for line in deployment.log.splitlines() if "trace-7" in line]
    assert {"request_id": "trace-7", "level": "info"}.items() <= line.items()
    assert deployment.tenant()["token"] not in json.dumps(line)


@pytest.mark.parametrize("unfit", ["", "x" * 129, 'a "b"'])
def test_an_unfit_request_id_is_replaced(deployment, unfit):
    given = deployment.http.get("/healthz", headers={"X-Request-ID": unfit}).headers["X-Request-ID"]
    assert given.isalnum() and len(given) == 16


def test_the_management_api_reads_a_chunked_body(deployment):
    parts = iter([b'{"slug": "chunked", ', b'"name": "Chunked sample"}'])
    headers = {"Content-Type": "application/json"}
    response = deployment.api("POST", "tenants/", content=parts, headers=headers)
    assert response.request.headers["Transfer-Encoding"] == "chunked"
    assert (response.status_code, response.json()["name"]) == (201, "Chunked sample")


def test_metrics_are_not_public(deployment):
    for token in ("", "wrong", deployment.tenant()["token"]):
        headers = {"Authorization": f"Bearer {token}".strip()}
        assert deployment.http.get("/metrics", headers=headers).status_code == 401


def test_metrics_add_up_across_processes(deployment):
    def calls():
        return sum(
            each.value for each in scrape(deployment) if each.name == "relayport_calls_total"
        )

    before = calls()
    for _ in range(20):  # Each on a new connection, which the kernel gives to either process.
        deployment.call("inventory.get", {"sku": "TEST-1"}, headers={"Connection": "close"})
    assert calls() == before + 20


def test_the_alert_rules_and_the_manual_name_only_metrics_that_exist(deployment):
    deployment.call("inventory.get", {"sku": "TEST-1"})
    exposed = {sample.name.removesuffix("_bucket") for sample in scrape(deployment)}
    for page in ("alerts.yml", "monitoring.md"):
        named = re.findall(r"relayport_\w+", (CHECKOUT / "docs" / page).read_text())
        assert named and {name.removesuffix("_bucket") for name in named} <= exposed


@pytest.mark.needs("pgbouncer")
def test_a_key_makes_one_change_behind_pgbouncer(deployment):
    def adjust(url):
        arguments = {"sku": "TEST-1", "delta": 1, "reason": "Count"}
        headers = {"Idempotency-Key": "behind-pgbouncer"}
        return deployment.call("inventory.adjust", arguments, headers=headers, url=url).json()

    def on_hand(url):
        return deployment.call("inventory.get", {"sku": "TEST-1"}, url=url).json()["on_hand"]

    with pgbouncer(deployment.database_url, free_port()) as bounced:
        server, url = deployment.serve(env={"DATABASE_URL": bounced})
        before = on_hand(url)
        with ThreadPoolExecutor(8) as pool:
            first, *others = pool.map(adjust, [url] * 8)
        assert first["ok"] and others == [first] * 7
        assert on_hand(url) == before + 1
        server.terminate()


@pytest.mark.skipif(
    not psutil.LINUX or len(os.sched_getaffinity(0)) < 2, reason="needs Linux and two cores"
)
def test_each_web_process_keeps_to_a_core_and_its_replacement_takes_it_over(deployment):
    everywhere = os.sched_getaffinity(0)
    cores = sorted(everywhere)[:2]
    os.sched_setaffinity(0, cores)
    try:
        server, _url = deployment.serve(workers=2)
    finally:
        os.sched_setaffinity(0, everywhere)

    def workers():
        return psutil.Process(server.pid).children()

    def is_spread():
        return sorted(each.cpu_affinity() for each in workers()) == [[core] for core in cores]

    wait_until(is_spread, 30)
    killed = workers()[0]
    killed.kill()
    wait_until(lambda: not killed.is_running() and is_spread(), 30)
    server.terminate()


@pytest.mark.skipif(not psutil.LINUX, reason="needs Linux")
def test_web_processes_are_forked_whatever_pythons_default(deployment, tmp_path):
    default = "import multiprocessing; multiprocessing.set_start_method('forkserver')"
    (tmp_path / "sitecustomize.py").write_text(default)
    server, _url = deployment.serve(env={"PYTHONPATH": f"{tmp_path}:{CHECKOUT}"})
    parent = psutil.Process(server.pid)
    assert [child.cmdline() for child in parent.children()] == [parent.cmdline()]
    server.terminate()


def test_a_spawned_web_process_can_begin_before_django_is_set_up():
    begin = "from relayport.local.web_process import load_in_worker"
    subprocess.run([sys.executable, "-P", "-c", begin], env=clean_environment(), check=True)


@contextmanager
def nginx(folder, upstream_ports):
    port = free_port()
    (folder / "nginx.conf").write_text(NGINX_CONFIG.format(*upstream_ports, port=port))
    with subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            wait_until(lambda: not port_is_free(port))
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def test_sigterm_lets_a_call_in_flight_finish(deployment):
    server, url = deployment.serve()
    with ThreadPoolExecutor() as pool:
        call = pool.submit(deployment.call, "slow.wait", {"seconds": 4}, url=url)
        query = "SELECT 1 FROM pg_stat_activity WHERE query LIKE 'SELECT pg_sleep%AS slow_wait'"
        wait_until(lambda: deployment.sql(query + " AND state = 'active'"), 30)
        server.terminate()
        assert call.result().json() == {"waited": 4}
    assert server.wait(30) == 0


@pytest.mark.needs("nginx")
def test_a_rolling_restart_behind_nginx_drops_no_call(deployment, tmp_path):
    token = {"name": "rolling", "scopes": ["read"], "rate_limit_per_minute": 1_000_000}
    secret = deployment.api("POST", "tenants/acme/tokens/", json=token).json()["token"]
    headers = {"Authorization": f"Bearer {secret}"}
    servers = {port: deployment.serve(port)[0] for port in (free_port(), free_port())}
    statuses, done = [], Event()

    def keep_calling(url):
        while not done.is_set():
            call = deployment.call("slow.wait", {"seconds": 0.05}, url=url, headers=headers)
            statuses.append(call.status_code)

    def wait_for_more_calls():
        enough = len(statuses) + 20
        wait_until(lambda: len(statuses) > enough, 60)

    with nginx(tmp_path, servers) as url, ThreadPoolExecutor() as pool:
        callers = [pool.submit(keep_calling, url) for _ in range(4)]
        try:
            for port, server in servers.items():
                wait_for_more_calls()
                server.terminate()
                server.wait(30)
                servers[port], _url = deployment.serve(port)
            wait_for_more_calls()
        finally:
            done.set()
        for caller in callers:
            caller.result()
    for server in servers.values():
        server.terminate()
    assert set(statuses) == {200}
