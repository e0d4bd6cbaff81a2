from django.urls import path
from django.utils.translation import gettext_lazy as _

from relayport.console.subject import Link, Subject
from relayport.console.subjects.home import api, pages

subject = Subject(
    pages=[path("", pages.Home.as_view(), name="index")],
    api=[path("overview/", api.Overview.as_view(), name="overview")],
    sidebar=[Link(_("Home"), "index", "home", order=0)],
)
