from tests.events.conftest import parcel_types, shop, work  # noqa: F401
