"""A tenant's block list."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _
from rest_framework import serializers
from rest_framework.mixins import ListModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from relayport.console.access import Can
from relayport.console.api import ApiViewSet
from relayport.console.base.fields import field_of
from relayport.console.base.form_views import ActionPage, FormPage
from relayport.console.base.lists import ListPage
from relayport.console.links import page_url
from relayport_tenants.members.blocking import block_actor, unblock_actor
from relayport_tenants.models import BlockedActor

BLOCKED = "tenants/<slug:slug>/blocked"


class BlockList(ListPage):
    title = _("Blocked people")
    lead = _("Calls in their name are refused, whatever the token, and so are their queued jobs.")
    template_name = "console/people/list.html"
    queryset = BlockedActor.objects.order_by("-pk")
    search_fields = ("actor_id__icontains", "reason__icontains")
    empty_message = _("Nobody is blocked.")


class BlockForm(forms.Form):
    actor_id = field_of(
        BlockedActor, "actor_id", help_text=_("The person's id, exactly as the audit log has it.")
    )
    reason = field_of(BlockedActor, "reason")


class BlockPage(FormPage):
    needs = Can.OPERATE
    queryset = BlockedActor.objects.all()

    def get_back_url(self) -> str:
        return page_url("tenant-blocked", self.tenant.slug)


class Block(BlockPage):
    title = _("Block a person")
    form_class = BlockForm
    submit_label = _("Block")
    dangerous = True

    def get_initial(self) -> dict[str, Any]:
        return {"actor_id": self.request.GET.get("actor_id")}

    def save(self, form: BlockForm) -> HttpResponse:
        block = block_actor(self.staff, self.tenant, **form.cleaned_data)
        return self.done(_("%(person)s is blocked.") % {"person": block.actor_id})


class Unblock(ActionPage, BlockPage):
    def save(self, form: forms.Form) -> HttpResponse:
        unblock_actor(self.staff, self.record)
        return self.done(_("%(person)s is no longer blocked.") % {"person": self.record.actor_id})


class BlockSerializer(serializers.ModelSerializer[BlockedActor]):
    class Meta:
        model = BlockedActor
        fields = ("id", "actor_id", "reason", "created_at")


class Blocks(ListModelMixin, ApiViewSet):
    """People who may no longer act in this tenant, whatever the token."""

    queryset = BlockedActor.objects.all()
    serializer_class = BlockSerializer
    needs_to_change = Can.OPERATE

    def create(self, request: Request, **kwargs: Any) -> Response:
        block = block_actor(self.staff, self.tenant, **self.body())
        return Response(BlockSerializer(block).data, 201)

    def destroy(self, request: Request, **kwargs: Any) -> Response:
        unblock_actor(self.staff, self.get_object())
        return Response(status=204)
