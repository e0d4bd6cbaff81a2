from django.urls import path

from relayport.console.home import api, views

pages = [path("", views.Home.as_view(), name="index")]

api_routes = [path("overview/", api.Overview.as_view(), name="overview")]
