from django.urls import path
from django.utils.translation import gettext_lazy as _

from relayport.console.access import Can
from relayport.console.api import resource
from relayport.console.subject import Link, Subject
from relayport.console.subjects.staff import api, pages

subject = Subject(
    pages=[
        path("staff/", pages.StaffList.as_view(), name="staff"),
        path("staff/add/", pages.AddStaff.as_view(), name="staff-add"),
        path("staff/<pk>/", pages.EditStaff.as_view(), name="staff-edit"),
        path("staff/<pk>/deactivate/", pages.Deactivate.as_view(), name="staff-deactivate"),
        path("staff/<pk>/activate/", pages.Activate.as_view(), name="staff-activate"),
        path("staff/<pk>/remove/", pages.RemoveRole.as_view(), name="staff-remove"),
        path("staff/<pk>/password/", pages.ResetPassword.as_view(), name="staff-password"),
        path("staff/<pk>/second-factor/", pages.ResetSecondFactor.as_view(), name="staff-factor"),
        path("api-keys/", pages.KeyList.as_view(), name="api-keys"),
        path("api-keys/issue/", pages.IssueKey.as_view(), name="api-key-issue"),
        path("api-keys/<int:pk>/revoke/", pages.RevokeKey.as_view(), name="api-key-revoke"),
    ],
    api=[*resource("staff", api.StaffMembers, "staff"), *resource("api-keys", api.Keys, "api-key")],
    sidebar=[
        Link(_("Staff"), "staff", "group", Can.VIEW_PLATFORM, order=80, section="settings"),
        Link(_("API keys"), "api-keys", "key", Can.VIEW_PLATFORM, order=81, section="settings"),
    ],
)
