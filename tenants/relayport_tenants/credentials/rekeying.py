"""Moves every stored secret to the newest encryption key, so that older keys can be dropped."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django.apps import apps
from django.core.exceptions import ImproperlyConfigured
from django.db.models import Model, QuerySet

from relayport_tenants.audit.changes import Staff, record_change
from relayport_tenants.base.sweeping import BATCH_SIZE
from relayport_tenants.secrets import (
    ENCRYPTED_PREFIX,
    ENCRYPTION_KEYS,
    CiphertextField,
    SometimesEncryptedField,
    decrypt,
    encrypt,
)


@dataclass(frozen=True)
class SecretColumn:
    model: type[Model]
    field: str
    # For a JSON column of a model that is not ours: the key whose value is ciphertext.
    json_key: str = ""
    # For a column that may also hold plain text: the prefix that marks a value as ciphertext.
    prefix: str = ""

    def __str__(self) -> str:
        return f"{self.model._meta.label}.{self.field}"

    @property
    def rows(self) -> QuerySet[Model]:
        return self.model._base_manager.order_by("pk")

    def stored(self) -> Iterator[tuple[Any, Any, str]]:
        """The id, column value and ciphertext of each row that holds a secret."""
        rows = self.rows.values_list("pk", self.field)
        if self.prefix:
            rows = rows.filter(**{f"{self.field}__startswith": self.prefix})
        batch = list(rows[:BATCH_SIZE])
        while batch:
            for pk, value in batch:
                if ciphertext := value.get(self.json_key) if self.json_key else value:
                    yield pk, value, ciphertext.removeprefix(self.prefix)
            batch = list(rows.filter(pk__gt=batch[-1][0])[:BATCH_SIZE])

    def replace(self, pk: Any, value: Any, ciphertext: str) -> bool:
        """Store the new ciphertext, unless the row has changed since it was read."""
        new = {**value, self.json_key: ciphertext} if self.json_key else self.prefix + ciphertext
        return bool(self.rows.filter(pk=pk, **{self.field: value}).update(**{self.field: new}))


# An app that keeps ciphertext anywhere but in a `CiphertextField` adds the place here.
OTHER_COLUMNS: list[SecretColumn] = []


def secret_columns() -> list[SecretColumn]:
    return OTHER_COLUMNS + [
        SecretColumn(model, field.name, prefix=prefix)
        for model in apps.get_models()
        for field in model._meta.local_fields
        for kind, prefix in ((CiphertextField, ""), (SometimesEncryptedField, ENCRYPTED_PREFIX))
        if isinstance(field, kind)
    ]


@dataclass
class KeyUse:
    """How many stored secrets need an older key, and which ones no key can decrypt."""

    older: int
    unreadable: list[str]


def key_use() -> KeyUse:
    use = KeyUse(0, [])
    for column in secret_columns():
        for pk, _value, ciphertext in column.stored():
            if _is_under_newest_key(ciphertext):
                continue
            if _plain_text(ciphertext) is None:
                use.unreadable.append(f"{column} #{pk}")
            else:
                use.older += 1
    return use


def rekey_secrets(by: Staff) -> int:
    """Safe while serving and safe to repeat. Returns how many secrets were encrypted anew."""
    count = 0
    for column in secret_columns():
        for pk, value, ciphertext in column.stored():
            if (
                not _is_under_newest_key(ciphertext)
                and (text := _plain_text(ciphertext)) is not None
            ):
                count += column.replace(pk, value, encrypt(text))
    record_change(by, "keys.rotate", after={"secrets": count})
    return count


def _is_under_newest_key(ciphertext: str) -> bool:
    try:
        Fernet(ENCRYPTION_KEYS.value[0]).decrypt(ciphertext)
    except (InvalidToken, IndexError, ValueError):
        return False
    return True


def _plain_text(ciphertext: str) -> str | None:
    try:
        return decrypt(ciphertext)
    except ImproperlyConfigured:
        return None
