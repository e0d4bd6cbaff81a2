from tests.events.conftest import parcel_types, shop  # noqa: F401
