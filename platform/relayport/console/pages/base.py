from collections.abc import Mapping
from functools import cached_property
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django.views.generic import TemplateView

from relayport.console.guarded import Guarded
from relayport.console.navigation import menu, page_url
from relayport.console.site import request_access, site


class Page(Guarded, TemplateView):
    """On a route with a `slug`, it is drawn under that tenant's name and tabs."""

    title: Any = ""
    # One sentence under the title.
    lead: Any = ""
    queryset: QuerySet[Any]

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not (access := request_access(request)):
            raise PermissionDenied
        self.admit(access, request)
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
        if self.is_of_one_tenant:
            context["tenant"] = self.tenant
            for part in ("tenant_tabs", "tenant_actions"):
                context[part] = menu(part, self.request, self.access, self.tenant.slug)
        return super().get_context_data(**context | kwargs)

    def get_back_url(self) -> str:
        return page_url("tenant", self.tenant.slug) if self.is_of_one_tenant else page_url("index")

    @property
    def back_url(self) -> str:
        """Where the person came from, with its filters, if the link said so."""
        asked = self.request.POST.get("next") or self.request.GET.get("next", "")
        is_ours = asked.startswith("/") and url_has_allowed_host_and_scheme(asked, None)
        return asked if is_ours else self.get_back_url()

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
        """The answer to the POST itself, so that the secret is never put in a session or a URL."""
        context = Page.get_context_data(self, title=title, lead="", secrets=secrets, **context)
        return TemplateResponse(self.request, template, context)
