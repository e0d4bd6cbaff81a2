"""The unprivileged Postgres role that tools run as.

Roles belong to the whole cluster, so each database gets its own, named after the database and the
owner of its tables. `migrate` records the name in a function there. Calls ask that function, so
they need no look-up, and stay right behind a PgBouncer alias or after the database is renamed.
"""

import hashlib
import re
from dataclasses import dataclass
from importlib.resources import files
from typing import Self

from django.db.backends.utils import CursorWrapper

from relayport_tenants.models import Token

# A statement: take on the role until the transaction, or the savepoint, ends.
TAKE_TOOL_ROLE = "SELECT set_config('role', relayport_tool_role(), true)"

# Every database of the first release used this one, and its dumps name it.
SHARED_TOOL_ROLE = "relayport_tool"
# Matches the roles of any deployment, in Python and in Postgres.
ANY_ROLE = "relayport_(tool|caller)(?:_[a-z0-9_]+_[0-9a-f]{12})?"

_DATABASE_AND_OWNER = """
    SELECT current_database(), coalesce(
        (SELECT pg_get_userbyid(relowner) FROM pg_class
         WHERE oid = to_regclass('django_migrations')),
        current_user
    )
"""
# Those who must be able to take on the role: we, the owner, and a web server's own login. The last
# is known by having had the former role and by writing our tables, as no other deployment's may.
_LOGINS_WITHOUT_ROLE = """
    SELECT quote_ident(rolname) FROM pg_roles login
    WHERE NOT rolsuper AND pg_has_role(oid, to_regrole(%(tool)s), %(right)s) IS NOT TRUE AND (
        rolname IN (current_user, %(owner)s)
        OR rolcanlogin AND has_table_privilege(oid, to_regclass(%(table)s), 'INSERT') AND EXISTS (
            SELECT FROM unnest(%(former)s::name[]) former
            WHERE pg_has_role(login.oid, former, %(right)s)
        )
    )
    ORDER BY rolname
"""


def set_role_right(cursor: CursorWrapper) -> str:
    """From Postgres 16, being a member of a role and being allowed to take it on are two things."""
    return "SET" if cursor.db.get_database_version() >= (16,) else "MEMBER"


@dataclass(frozen=True)
class Roles:
    database: str
    owner: str

    @classmethod
    def of(cls, cursor: CursorWrapper) -> Self:
        cursor.execute(_DATABASE_AND_OWNER)
        return cls(*cursor.fetchone())

    @property
    def tool(self) -> str:
        """A plain identifier, safe to put in SQL as it is."""
        return self.named("tool")

    @property
    def caller(self) -> str:
        """Logins are members of this role, which may take on `tool` but does not inherit from it.

        A login that inherited from `tool` would be held to its policies all the time.
        """
        return self.named("caller")

    def named(self, kind: str) -> str:
        # The owner counts, or a database's name would pass its old logins on to its next user.
        digest = hashlib.sha256(f"{self.database}\0{self.owner}".encode()).hexdigest()
        readable = re.sub("[^a-z0-9]", "_", self.database.lower())
        return f"relayport_{kind}_{readable[:24]}_{digest[:12]}"

    def successor(self, former: str) -> str:
        """Which of the two takes over from a role that matches `ANY_ROLE`."""
        return self.named(former.split("_")[1])

    def former(self, cursor: CursorWrapper) -> dict[str, list[str]]:
        """Other roles of Relayport's that something in this database names, and those things."""
        cursor.execute(
            "SELECT rolname, array_agg(pg_describe_object(classid, objid, objsubid))"
            " FROM pg_shdepend JOIN pg_roles ON pg_roles.oid = refobjid, pg_database"
            " WHERE datname = current_database() AND rolname ~ %s AND rolname NOT IN (%s, %s)"
            " AND (dbid = pg_database.oid"
            "  OR classid = 'pg_database'::regclass AND objid = pg_database.oid)"
            " GROUP BY rolname",
            [f"^{ANY_ROLE}$", self.tool, self.caller],
        )
        return dict(cursor.fetchall())

    def missing(self, cursor: CursorWrapper) -> list[str]:
        """The statements that would make the roles and let the right logins take them on."""
        values = {"tool": self.tool, "caller": self.caller, "right": set_role_right(cursor)}
        cursor.execute(
            "SELECT to_regrole(%(tool)s)::text, to_regrole(%(caller)s)::text,"
            " pg_has_role(to_regrole(%(caller)s), to_regrole(%(tool)s), %(right)s)",
            values,
        )
        tool, caller, linked = cursor.fetchone()
        # A plain GRANT would leave an earlier one WITH SET FALSE as it is.
        option = " WITH SET TRUE" if values["right"] == "SET" else ""
        needed = {
            f"CREATE ROLE {self.tool} NOLOGIN;": not tool,
            f"CREATE ROLE {self.caller} NOLOGIN NOINHERIT;": not caller,
            f"GRANT {self.tool} TO {self.caller}{option};": not linked,
        }
        logins = {"owner": self.owner, "table": Token._meta.db_table}
        cursor.execute(_LOGINS_WITHOUT_ROLE, {**values, **logins, "former": [*self.former(cursor)]})
        grants = [f"GRANT {self.caller} TO {login}{option};" for [login] in cursor.fetchall()]
        return [statement for statement, is_needed in needed.items() if is_needed] + grants

    def are_recorded(self, cursor: CursorWrapper) -> bool:
        cursor.execute(
            "SELECT FROM pg_proc WHERE oid = to_regprocedure('relayport_tool_role()')"
            " AND strpos(prosrc, %s) > 0",
            [self.tool],
        )
        return bool(cursor.rowcount)

    def record(self, cursor: CursorWrapper) -> None:
        sql = files(__package__).joinpath("relayport_tool_role.sql").read_text(encoding="utf-8")
        cursor.execute(sql.format(role=self.tool))
