from django.urls import include, path

from relayport.portal import approvals, connect, sign_in
from relayport.portal.owner import urls as owner

app_name = "relayport-portal"

pages = [
    path("", approvals.Home.as_view(), name="home"),
    path("sign-in/", sign_in.SignIn.as_view(), name="sign-in"),
    path("link/", sign_in.OpenLink.as_view(), name="link"),
    path("sign-out/", sign_in.SignOut.as_view(), name="sign-out"),
    path("language/", sign_in.choose_language, name="language"),
    path("inbox/", approvals.Inbox.as_view(), name="inbox"),
    path("requests/", approvals.OwnRequests.as_view(), name="requests"),
    path("approvals/<slug:approval_id>/", approvals.RequestPage.as_view(), name="approval"),
    path("connect/", connect.Connect.as_view(), name="connect"),
    path("connect/<int:pk>/revoke/", connect.RevokeClient.as_view(), name="revoke-client"),
    *owner.urlpatterns,
]

urlpatterns = [path("portal/<slug:slug>/", include(pages))]
