"""The pages by which a member comes and goes."""

from datetime import timedelta
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.utils.translation import gettext_lazy as _
from django.views.i18n import set_language

from relayport.portal import links
from relayport.portal.mailed_links import mail_link
from relayport.portal.pages import OpenPage, PortalActionPage, protected
from relayport.portal.sessions import current_member, end_session, start_session
from relayport_tenants.base.errors import RateLimited
from relayport_tenants.base.mail import can_send_mail
from relayport_tenants.models import Tenant

# Where this browser was going when it had to sign in. A cookie, so that strangers make no rows.
GOING_TO = "relayport_going_to"
GOING_TO_LIFETIME = timedelta(minutes=30)


class AddressForm(forms.Form):
    email = forms.EmailField(
        label=_("Email address"), widget=forms.EmailInput({"autocomplete": "email"})
    )


class SignIn(OpenPage):
    template_name = "portal/sign_in.html"
    title = _("Sign in")

    @property
    def next(self) -> str:
        asked = self.request.GET.get("next", "")
        return asked if links.is_own_address(self.slug, asked) else ""

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        home = links.portal_url("home", self.slug)
        tenant = Tenant.objects.filter(slug=self.slug).first()
        if tenant and current_member(request, tenant):
            return HttpResponseRedirect(self.next or home)
        response = self.show(form=AddressForm())
        if self.next:
            response.set_signed_cookie(
                GOING_TO,
                self.next,
                max_age=GOING_TO_LIFETIME,
                path=home,
                secure=request.is_secure(),
                httponly=True,
                samesite="Lax",
            )
        return response

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        form = AddressForm(request.POST)
        if not can_send_mail() or not form.is_valid():
            return self.show(form=form)
        # Anyone may ask for this mail, so it must not lead its reader to a stranger's client.
        next = "" if links.is_authorization(self.slug, self.next) else self.next
        try:
            mail_link(request, self.slug, form.cleaned_data["email"], next)
        except RateLimited:
            form.add_error(None, _("Too many links were asked for. Try again in a minute."))
            return self.show(form=form, status=429)
        return self.show(was_asked=True)

    def show(self, status: int = 200, **context: Any) -> HttpResponse:
        context = self.get_context_data(can_send_mail=can_send_mail(), **context)
        return self.render_to_response(context, status=status)


class OpenLink(OpenPage):
    """Only the form uses the link up, since mail scanners open every link that they see."""

    template_name = "portal/link.html"
    title = _("Sign in")

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        self.secret = request.GET.get("secret", "")
        try:
            return super().dispatch(request, *args, **kwargs)
        except links.DeadLink as reason:
            return self.render_to_response(self.get_context_data(reason=reason), status=410)

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        link = links.find_link(self.slug, self.secret)
        return self.render_to_response(self.get_context_data(link=link))

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        link = links.use_link(self.slug, self.secret)
        start_session(request, link.member)
        home = links.portal_url("home", self.slug)
        going_to = request.get_signed_cookie(GOING_TO, "", max_age=GOING_TO_LIFETIME) or ""
        if not links.is_own_address(self.slug, going_to):
            going_to = ""
        # An MCP client is waiting for this browser, so its flow comes before a page of the portal.
        choices = [each for each in (link.next, going_to, home) if each]
        flows = [each for each in choices if links.is_authorization(self.slug, each)]
        response = HttpResponseRedirect((flows or choices)[0])
        response.delete_cookie(GOING_TO, path=home, samesite="Lax")
        return response


class SignOut(PortalActionPage):
    def save(self, form: Any) -> HttpResponseBase:
        end_session(self.request, self.tenant)
        return HttpResponseRedirect(links.portal_url("sign-in", self.slug))


@protected
def choose_language(request: HttpRequest, slug: str) -> HttpResponse:
    return set_language(request)
