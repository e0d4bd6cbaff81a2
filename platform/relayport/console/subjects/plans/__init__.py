from django.urls import path
from django.utils.translation import gettext_lazy as _

from relayport.console.api import resource
from relayport.console.subject import Link, Subject
from relayport.console.subjects.plans import api, pages

subject = Subject(
    pages=[
        path("plans/", pages.PlanList.as_view(), name="plans"),
        path("plans/new/", pages.Create.as_view(), name="plan-create"),
        path("plans/<int:pk>/", pages.Edit.as_view(), name="plan"),
        path("plans/<int:pk>/delete/", pages.Delete.as_view(), name="plan-delete"),
    ],
    api=resource("plans", api.Plans, "plan"),
    sidebar=[Link(_("Plans"), "plans", "stacks", section="catalogue", order=20)],
)
