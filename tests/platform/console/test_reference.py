from drf_spectacular.drainage import GENERATOR_STATS
from openapi_spec_validator import validate

from relayport.console.api.reference import describe_api


def test_the_api_describes_itself_without_a_warning(client, capsys):
    describe_api.cache_clear()
    GENERATOR_STATS.reset()
    document = client.get("/api/v1/openapi.json").json()
    assert not GENERATOR_STATS, capsys.readouterr().err
    validate(document)
    assert {"get", "post"} <= document["paths"]["/api/v1/tenants/"].keys()
