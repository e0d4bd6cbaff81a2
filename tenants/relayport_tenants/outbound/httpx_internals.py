"""httpx2 transports on a connection pool of our own making.

Addresses are checked and deadlines kept by a network backend. httpcore2's pools take one, but
httpx2's transports have no argument for it. All that their constructors do is put a pool in the
private attribute `_pool`, so these put ours there and do not call them. If a release renames the
attribute, every request fails, and none goes out unchecked.
"""

import httpcore2
import httpx2


class PoolTransport(httpx2.HTTPTransport):
    def __init__(self, pool: httpcore2.ConnectionPool) -> None:
        self._pool = pool


class AsyncPoolTransport(httpx2.AsyncHTTPTransport):
    def __init__(self, pool: httpcore2.AsyncConnectionPool) -> None:
        self._pool = pool
