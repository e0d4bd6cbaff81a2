"""Set up a database's own roles, and move to them all that it grants to other Relayport roles.

Those are the shared roles of the first release or, in a copy, the roles of the original. A vendor
may have granted them more than we did, so the catalogues say what there is to move.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from django.core.management import CommandError
from django.db import ProgrammingError, connection
from django.db.backends.utils import CursorWrapper
from django.utils.translation import gettext as _

from relayport_tenants.isolation.roles import ANY_ROLE, Roles

_GRANTS = """
    SELECT prefix, privilege_type || columns || ' ON ' || target, pg_get_userbyid(grantee),
           pg_has_role(grantor, 'USAGE')
    FROM (
        SELECT '', '', CASE relkind WHEN 'S' THEN 'SEQUENCE ' ELSE 'TABLE ' END || oid::regclass,
               relacl
        FROM pg_class
        UNION ALL
        SELECT '', ' (' || quote_ident(attname) || ')', 'TABLE ' || attrelid::regclass, attacl
        FROM pg_attribute WHERE NOT attisdropped
        UNION ALL SELECT '', '', 'SCHEMA ' || oid::regnamespace, nspacl FROM pg_namespace
        UNION ALL SELECT '', '', 'ROUTINE ' || oid::regprocedure, proacl FROM pg_proc
        UNION ALL SELECT '', '', 'TYPE ' || oid::regtype, typacl FROM pg_type
        UNION ALL
        SELECT '', '', 'DATABASE ' || quote_ident(datname), datacl
        FROM pg_database WHERE datname = current_database()
        UNION ALL
        SELECT 'ALTER DEFAULT PRIVILEGES FOR ROLE ' || defaclrole::regrole
               || coalesce(' IN SCHEMA ' || nullif(defaclnamespace, 0)::regnamespace, '') || ' ',
               '',
               CASE defaclobjtype WHEN 'r' THEN 'TABLES' WHEN 'S' THEN 'SEQUENCES'
                   WHEN 'f' THEN 'ROUTINES' WHEN 'T' THEN 'TYPES' WHEN 'n' THEN 'SCHEMAS' END,
               defaclacl
        FROM pg_default_acl
    ) objects (prefix, columns, target, acl), aclexplode(acl)
    WHERE acl IS NOT NULL AND pg_get_userbyid(grantee) = ANY (%s)
"""
_POLICIES = """
    SELECT quote_ident(polname) || ' ON ' || polrelid::regclass, pg_has_role(relowner, 'USAGE'),
           ARRAY(SELECT role::regrole::text FROM unnest(polroles) role WHERE role <> 0),
           pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid)
    FROM pg_policy JOIN pg_class ON pg_class.oid = polrelid
"""


class GrantChange(NamedTuple):
    statement: str
    # Postgres only warns of a GRANT or REVOKE that the login may not make, so we ask beforehand.
    is_allowed: bool


def roles_are_ready() -> bool:
    """False of a copy or a renamed database until it is migrated, and of a login with no role."""
    with connection.cursor() as cursor:
        roles = Roles.of(cursor)
        return roles.are_recorded(cursor) and not roles.former(cursor) and not roles.missing(cursor)


def set_up_roles(cursor: CursorWrapper, roles: Roles) -> None:
    """Call this in a transaction, so that nothing has changed if an administrator is needed."""
    missing = roles.missing(cursor)
    changes = [*_moved_grants(cursor, roles), *_moved_policies(cursor, roles)]
    if not_allowed := [change.statement for change in changes if not change.is_allowed]:
        raise _ask_administrator(roles, missing + not_allowed)
    try:
        for statement in missing:
            cursor.execute(statement)
    except ProgrammingError as error:
        raise _ask_administrator(roles, missing) from error
    for change in changes:
        cursor.execute(change.statement)
    for role, objects in roles.former(cursor).items():
        raise CommandError(
            _(
                "The role %(role)s is not this database's own, and still has rights on "
                "%(objects)s. Have a database administrator take them away, then migrate again."
            )
            % {"role": role, "objects": ", ".join(objects)}
        )
    if not roles.are_recorded(cursor):
        roles.record(cursor)


def _ask_administrator(roles: Roles, statements: list[str]) -> CommandError:
    advice = _(
        "This database login may not set up the role that tools run as. Have a database "
        "administrator run this in the database %(database)s, then migrate again:"
    )
    return CommandError("\n".join([advice % {"database": roles.database}, *statements]))


def _moved_grants(cursor: CursorWrapper, roles: Roles) -> Iterator[GrantChange]:
    cursor.execute(_GRANTS, [[*roles.former(cursor)]])
    for prefix, right, former, is_allowed in cursor.fetchall():
        yield GrantChange(f"{prefix}GRANT {right} TO {roles.successor(former)};", is_allowed)
        yield GrantChange(f"{prefix}REVOKE {right} FROM {former};", is_allowed)


def _moved_policies(cursor: CursorWrapper, roles: Roles) -> Iterator[GrantChange]:
    cursor.execute(_POLICIES)
    for policy, is_allowed, holders, using, check in cursor.fetchall():
        clauses = []
        ours = [roles.successor(each) if re.fullmatch(ANY_ROLE, each) else each for each in holders]
        if ours != holders:
            clauses.append(f"TO {', '.join(ours)}")
        # A condition may name the role too, as in current_user = '...'.
        for keyword, condition in (("USING", using or ""), ("WITH CHECK", check or "")):
            renamed = re.sub(f"'{ANY_ROLE}'", lambda name: f"'{roles.named(name[1])}'", condition)
            if renamed != condition:
                clauses.append(f"{keyword} ({renamed})")
        if clauses:
            yield GrantChange(f"ALTER POLICY {policy} {' '.join(clauses)};", is_allowed)
