"""The environment that `up` gives itself and its children, made before Django has settings."""

import os
from argparse import ArgumentParser, ArgumentTypeError
from urllib.parse import urlsplit

from relayport.local.addresses import postgres_url, redis_url
from relayport.local.data_dir import DATA_DIR_VARIABLE, DataDir, new_secrets, read_json
from relayport.local.processes import LOOPBACK, SERVICE_PORTS, free_port, port_is_free

DEFAULT_PORT = 8787
DEFAULT_WORKERS = 2
SAMPLE_TOOLSET = "relayport_erp.toolsets"
LOOPBACK_NETWORKS = ["127.0.0.0/8", "::1"]
UNPREFIXED_SETTINGS = {
    "ADMINS",
    "ALLOWED_HOSTS",
    "EMAIL_FROM",
    "EMAIL_URL",
    "DATABASE_URL",
    "REDIS_URL",
    "SECRET_KEY",
    "SECRET_KEY_FALLBACKS",
    "TIME_ZONE",
}


def port_number(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**16:
        raise ArgumentTypeError("must be a number from 1 to 65535")
    return int(text)


def process_count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) <= 64:
        raise ArgumentTypeError("must be a number from 1 to 64")
    return int(text)


def add_web_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=port_number, default=DEFAULT_PORT, help="default: 8787")
    parser.add_argument(
        "--workers", type=process_count, default=DEFAULT_WORKERS, help="web processes; default: 2"
    )


def add_data_dir_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--data-dir",
        type=DataDir,
        default=DataDir.default(),
        help=f"default: ${DATA_DIR_VARIABLE}, or .relayport",
    )


def add_up_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--demo", action="store_true", help="load two sample tenants")
    add_web_arguments(parser)
    add_data_dir_argument(parser)


def environment_for_up(arguments: list[str]) -> dict[str, str]:
    """What the operator has set stays; the rest comes from the data folder and the options."""
    parser = ArgumentParser(prog="relayport up")
    add_up_arguments(parser)
    options, _django_options = parser.parse_known_args(arguments)
    data_dir: DataDir = options.data_dir
    data_dir.create(new_secrets())
    stored = read_json(data_dir.secrets_file)
    before = data_dir.recorded_environment() if data_dir.in_use else {}
    environment = {
        "DATABASE_URL": postgres_url(
            _same_port_if_free(before.get("DATABASE_URL", "")), stored.pop("POSTGRES_PASSWORD")
        ),
        "REDIS_URL": redis_url(
            _same_port_if_free(before.get("REDIS_URL", "")), stored.pop("REDIS_PASSWORD")
        ),
        "RELAYPORT_PUBLIC_URL": f"http://{LOOPBACK}:{options.port}",
        **stored,
        **own_settings(),
        DATA_DIR_VARIABLE: str(data_dir.path),
    }
    if options.demo:
        _include(environment, "RELAYPORT_TOOLSETS", [SAMPLE_TOOLSET])
        _include(environment, "RELAYPORT_OUTBOUND_ALLOW", LOOPBACK_NETWORKS)
    return environment


def own_settings() -> dict[str, str]:
    """The variables of this process that configure Relayport."""
    return {
        name: value
        for name, value in os.environ.items()
        if value and (name.startswith("RELAYPORT_") or name in UNPREFIXED_SETTINGS)
    }


def is_local_service(url: str, data_dir: DataDir) -> bool:
    """True of an address that `up` made, rather than one that the operator gave."""
    return urlsplit(url).password in read_json(data_dir.secrets_file).values()


def port_and_password(url: str) -> tuple[int, str]:
    address = urlsplit(url)
    return address.port or 0, address.password or ""


def _same_port_if_free(url: str) -> int:
    port, _password = port_and_password(url)
    return port if port in SERVICE_PORTS and port_is_free(port) else free_port()


def _include(environment: dict[str, str], name: str, items: list[str]) -> None:
    present = [item.strip() for item in environment.get(name, "").split(",") if item.strip()]
    environment[name] = ",".join(dict.fromkeys([*present, *items]))
