def test_a_server_without_the_internet_can_offer_registration_alone(client, settings):
    def metadata():
        return client.get("/.well-known/oauth-authorization-server").json()

    assert metadata()["client_id_metadata_document_supported"] is True
    settings.RELAYPORT_OAUTH_OFFER_METADATA_DOCUMENTS = False
    assert metadata()["client_id_metadata_document_supported"] is False
    assert metadata()["registration_endpoint"].endswith("/oauth/register")
