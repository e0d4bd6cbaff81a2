"""Find the logins whose `pg_dump` fails once a table is under row security.

`pg_dump` and `COPY FROM` refuse such a table unless the role that they run as owns it, is a
superuser or has BYPASSRLS. That attribute is not inherited, so each role is judged by itself.
"""

from collections.abc import Iterable
from itertools import groupby
from typing import Any, NamedTuple

from django.db.backends.utils import CursorWrapper
from django.utils.translation import gettext as _

from relayport_tenants.base.conf import Setting
from relayport_tenants.isolation.policies import MARKER_POLICY
from relayport_tenants.isolation.roles import ANY_ROLE, set_role_right

IGNORED_LOGINS: Setting[list[str]] = Setting("RELAYPORT_LOGINS_THAT_NEVER_DUMP", [])

# For each table and login: the roles that the login can act as and that can read the table.
# A table that does not exist yet will be ours, and have our default privileges.
_READERS = """
    WITH tables AS (
        SELECT name, coalesce(relowner, ourselves.oid) AS owner, ARRAY(
            SELECT grantee FROM aclexplode(relacl) WHERE privilege_type = 'SELECT'
            UNION
            SELECT grantee FROM pg_default_acl, aclexplode(defaclacl)
            WHERE pg_class.oid IS NULL AND defaclrole = ourselves.oid AND defaclobjtype = 'r'
              AND defaclnamespace IN (0, to_regnamespace(quote_ident(current_schema)))
              AND privilege_type = 'SELECT'
            UNION SELECT oid FROM pg_roles WHERE rolname = 'pg_read_all_data'
        ) AS grantees
        FROM unnest(%(tables)s::text[]) name
        JOIN pg_roles ourselves ON rolname = current_user
        LEFT JOIN pg_class ON pg_class.oid = to_regclass(name)
    ), acting AS MATERIALIZED (
        SELECT login.rolname AS login, role.oid, role.rolname, role.rolsuper, role.rolbypassrls,
               coalesce((
                   SELECT substr(setting, length('role=') + 1)
                   FROM pg_db_role_setting, unnest(setconfig) setting
                   WHERE setrole = login.oid AND starts_with(setting, 'role=')
                     AND setdatabase IN (0, here.oid)
                   ORDER BY setdatabase DESC LIMIT 1
               ), login.rolname) AS starts_as
        FROM pg_roles login
        JOIN pg_database here ON datname = current_database()
        JOIN pg_roles role ON pg_has_role(login.oid, role.oid, %(right)s)
        WHERE login.rolcanlogin AND NOT login.rolsuper AND role.rolname !~ %(tool_roles)s
          AND login.rolname <> ALL (%(ignored)s::name[])
          AND has_database_privilege(login.oid, here.oid, 'CONNECT')
    )
    SELECT login, name, rolname, quote_ident(rolname), rolname = starts_as, is_exempt
    FROM tables, acting,
         LATERAL (SELECT rolsuper OR pg_has_role(oid, owner, 'USAGE') AS owns) ownership,
         LATERAL (SELECT owns OR rolbypassrls AS is_exempt) exemption
    WHERE owns OR 0 = ANY (grantees) OR EXISTS (
        SELECT FROM unnest(grantees) grantee WHERE pg_has_role(oid, nullif(grantee, 0), 'USAGE')
    )
    ORDER BY login, name, rolname
"""


class _Reader(NamedTuple):
    login: str
    table: str
    role: str
    quoted_role: str
    # Whether the login's sessions begin as this role, rather than after SET ROLE.
    is_default: bool
    is_exempt: bool


def logins_that_cannot_dump(cursor: CursorWrapper, tables: Iterable[str]) -> dict[str, list[str]]:
    """Each login that row security on these tables shuts out, with the SQL that lets it in."""
    values: dict[str, Any] = {
        "tables": list(tables),
        "right": set_role_right(cursor),
        "tool_roles": f"^{ANY_ROLE}$",
        "ignored": list(IGNORED_LOGINS.value),
    }
    cursor.execute(_READERS, values)
    readers = [_Reader(*row) for row in cursor.fetchall()]
    found: dict[str, list[str]] = {}
    for (login, _table), group in groupby(readers, lambda reader: (reader.login, reader.table)):
        for statement in _remedies(cursor, list(group)):
            if statement not in found.setdefault(login, []):
                found[login].append(statement)
    return found


def _remedies(cursor: CursorWrapper, readers: list[_Reader]) -> list[str]:
    # A login that cannot read the table as it is must be dumping with --role.
    used = [reader for reader in readers if reader.is_default] or readers
    if any(reader.is_exempt for reader in used):
        return []
    if alterable := [reader for reader in used if not reader.role.startswith("pg_")]:
        return [f"ALTER ROLE {reader.quoted_role} BYPASSRLS;" for reader in alterable]
    # Postgres's own roles cannot be altered, so the login needs another one to dump as.
    login = used[0].login
    cursor.execute("SELECT quote_ident(%s), quote_ident(%s)", [login, f"{login}_dump"])
    member, role = cursor.fetchone()
    create = f"CREATE ROLE {role} BYPASSRLS IN ROLE {used[0].role} ROLE {member};"
    return [f"{create} /* pg_dump --role={role} */"]


def tables_under_row_security(cursor: CursorWrapper) -> list[str]:
    cursor.execute(
        "SELECT polrelid::regclass::text FROM pg_policy WHERE polname = %s", [MARKER_POLICY]
    )
    return [table for [table] in cursor.fetchall()]


def how_to_mend(statements: Iterable[str]) -> str:
    advice = _(
        "If a login makes no dumps, list it in RELAYPORT_LOGINS_THAT_NEVER_DUMP. If it dumps with "
        "--role, that role needs BYPASSRLS too. Have a database administrator run:"
    )
    return "\n".join([advice, *dict.fromkeys(statements)])
