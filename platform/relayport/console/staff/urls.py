from django.urls import path

from relayport.console.api import resource
from relayport.console.staff import api, views

pages = [
    path("staff/", views.StaffList.as_view(), name="staff"),
    path("staff/add/", views.AddStaff.as_view(), name="staff-add"),
    path("staff/<pk>/", views.EditStaff.as_view(), name="staff-edit"),
    path("staff/<pk>/deactivate/", views.Deactivate.as_view(), name="staff-deactivate"),
    path("staff/<pk>/activate/", views.Activate.as_view(), name="staff-activate"),
    path("staff/<pk>/remove/", views.RemoveRole.as_view(), name="staff-remove"),
    path("staff/<pk>/password/", views.ResetPassword.as_view(), name="staff-password"),
    path("staff/<pk>/second-factor/", views.ResetSecondFactor.as_view(), name="staff-factor"),
    path("api-keys/", views.KeyList.as_view(), name="api-keys"),
    path("api-keys/issue/", views.IssueKey.as_view(), name="api-key-issue"),
    path("api-keys/<int:pk>/revoke/", views.RevokeKey.as_view(), name="api-key-revoke"),
]

api_routes = [
    *resource("staff", api.StaffMembers, "staff"),
    *resource("api-keys", api.Keys, "api-key"),
]
