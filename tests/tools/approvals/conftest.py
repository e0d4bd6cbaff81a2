import pytest

from tests.fixtures.members import as_member, make_member


@pytest.fixture
def ann(acme):
    return make_member(acme, "u_ann", role="clerk")


@pytest.fixture
def bob(acme):
    return make_member(acme, "u_bob", "approver")


@pytest.fixture
def anns(acme, ann):
    """acme's endpoint, with Ann's token."""
    return as_member(acme, ann)
