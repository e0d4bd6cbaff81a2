"""One-machine mode: production settings, with the environment filled from the data folder."""

from relayport.settings.production import *  # noqa: F403
from relayport.settings.production import ALLOWED_HOSTS

ALLOWED_HOSTS = [*ALLOWED_HOSTS, "127.0.0.1", "localhost"]
