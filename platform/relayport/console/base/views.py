from collections.abc import Mapping
from functools import cached_property
from typing import Any

from django.contrib import messages
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django.views.generic import TemplateView

from relayport.console.access import staff_access
from relayport.console.base.guarded import Guarded
from relayport.console.links import page_url
from relayport.console.site import show_tenant, site


def asked_back_url(request: HttpRequest) -> str:
    """Where the person came from, with its filters, if the link said so."""
    asked = request.POST.get("next") or request.GET.get("next", "")
    return asked if asked.startswith("/") and url_has_allowed_host_and_scheme(asked, None) else ""


def show_once(
    request: HttpRequest,
    title: object,
    secrets: Mapping[Any, str],
    done_url: str,
    template: str = "console/secret.html",
    **context: Any,
) -> HttpResponse:
    """The answer to the POST itself, so that the secret is never put in a session or a URL."""
    context |= {"title": title, "secrets": secrets, "done_url": done_url}
    return TemplateResponse(request, template, site.each_context(request) | context)


class Page(Guarded, TemplateView):
    """On a route with a `slug`, it is drawn under that tenant's name and tabs."""

    title: Any = ""
    # One sentence under the title.
    lead: Any = ""
    queryset: QuerySet[Any]

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        self.admit(staff_access(request), request)
        if self.is_of_one_tenant:
            show_tenant(request, self.tenant)
        if "pk" in kwargs and hasattr(self, "queryset"):
            self.record  # noqa: B018 (a missing record is a 404 before anything else happens)
        return super().dispatch(request, *args, **kwargs)

    def get_queryset(self) -> QuerySet[Any]:
        return self.visible(self.queryset.all())

    @cached_property
    def record(self) -> Any:
        """The visible row of `queryset` that the route's `pk` names."""
        if found := self.get_queryset().filter(pk=self.kwargs["pk"]).first():
            return found
        raise Http404(_("There is no such record."))

    def get_title(self) -> Any:
        return self.title

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        context = {**site.each_context(self.request), "title": self.get_title(), "lead": self.lead}
        return super().get_context_data(**context | kwargs)

    def get_back_url(self) -> str:
        return page_url("tenant", self.tenant.slug) if self.is_of_one_tenant else page_url("index")

    @property
    def back_url(self) -> str:
        return asked_back_url(self.request) or self.get_back_url()

    def done(self, message: object, url: str = "") -> HttpResponse:
        messages.success(self.request, str(message))
        return HttpResponseRedirect(url or self.back_url)

    def show_once(
        self,
        title: object,
        secrets: Mapping[Any, str],
        template: str = "console/secret.html",
        **context: Any,
    ) -> HttpResponse:
        done_url = context.pop("done_url", self.back_url)
        return show_once(self.request, title, secrets, done_url, template, **context)
