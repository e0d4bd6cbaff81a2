"""What it means when a tool cannot reach the rows that it asked for."""

from django.utils.translation import gettext_lazy as _

from relayport_tenants.base.errors import Conflict

# Raised by the policy of a table that is keyed by external id.
UNLINKED_SQLSTATE = "RP001"
_INSUFFICIENT_PRIVILEGE = "42501"


class UnlinkedTenant(Conflict):
    # The same key must work once the vendor has mended the tenant.
    final = False

    def __init__(self) -> None:
        super().__init__(
            _(
                "This tenant's external id is missing, or is not written exactly as a customer "
                "id of this system. Ask the vendor to correct it."
            )
        )


def _sqlstate(error: BaseException) -> str | None:
    return getattr(error.__cause__, "sqlstate", None)


def is_unlinked(error: BaseException) -> bool:
    return _sqlstate(error) == UNLINKED_SQLSTATE


def blame_external_id(error: ValueError, external_id: str) -> None:
    """Raise `UnlinkedTenant` if the error came of using this id as a number, as in a filter."""
    if str(error.__cause__ or error) == f"invalid literal for int() with base 10: {external_id!r}":
        raise UnlinkedTenant from error


def is_foreign_row(error: BaseException) -> bool:
    """Whether a statement would have left a row in another tenant's hands."""
    return (
        _sqlstate(error) == _INSUFFICIENT_PRIVILEGE
        and error.__cause__.diag.source_function == "ExecWithCheckOptions"  # type: ignore[union-attr]
    )
