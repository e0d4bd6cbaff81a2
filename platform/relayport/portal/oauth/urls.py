from django.urls import path, re_path

from relayport.portal.oauth import consent, endpoints

urlpatterns = [
    path("oauth/authorize", consent.authorize, name="relayport-oauth-authorize"),
    re_path(r"^oauth/token/?\Z", endpoints.token, name="relayport-oauth-token"),
    re_path(r"^oauth/register/?\Z", endpoints.register, name="relayport-oauth-register"),
    re_path(r"^oauth/revoke/?\Z", endpoints.revoke, name="relayport-oauth-revoke"),
]
