"""What a form does to the fields that an update leaves out."""

import pytest
from django import forms

from relayport.sdk import InvalidArguments
from relayport_tools.authoring.definitions import DefinitionError
from relayport_tools.catalogue import registry
from tests.platform.sdk.desk import OURS
from tests.platform.sdk.desk.models import Ticket


def ours():
    return Ticket.objects.get(pk=OURS)


def store(**values):
    Ticket.objects.filter(pk=OURS).update(**values)


def hashing_form(fields, *, required):
    class Form(forms.ModelForm):
        door_code = forms.CharField(required=required, widget=forms.PasswordInput)

        def save(self):
            if door_code := self.cleaned_data["door_code"]:
                self.instance.door_code = f"hash({door_code})"
            return super().save()

    return forms.modelform_factory(Ticket, Form, fields=fields)


@pytest.mark.parametrize("fields", [["name"], ["name", "door_code"]])
def test_a_stored_password_is_neither_hashed_again_nor_cleared(add_model, fields):
    form = hashing_form(fields, required=False)
    call = add_model(Ticket, form=form, writable=["name", "door_code"], actions=["update"])

    call("update", id=OURS, door_code="1234")
    call("update", id=OURS, name="Renamed")

    assert (ours().name, ours().door_code) == ("Renamed", "hash(1234)")


def test_a_password_that_the_form_requires_must_be_sent_with_each_update(add_model):
    form = hashing_form(["name", "door_code"], required=True)
    store(door_code="hash(1234)")
    call = add_model(Ticket, form=form, writable=["name", "door_code"], actions=["update"])

    with pytest.raises(InvalidArguments, match="door_code"):
        call("update", id=OURS, name="Renamed")
    assert ours().door_code == "hash(1234)"
    assert registry.find("own.update").input_schema["required"] == ["id", "door_code"]
    with pytest.raises(DefinitionError, match="needs door_code among writable"):
        add_model(Ticket, form=form, writable=["name"], actions=["update"])


@pytest.mark.parametrize(
    ("name", "stored", "wrong"),
    [("status", "legacy", "other"), ("code", "", " "), ("code", "not a slug", "nor this")],
)
def test_an_old_fault_does_not_stop_a_model_form(add_model, name, stored, wrong):
    form = forms.modelform_factory(Ticket, fields=["name", name])
    store(**{name: stored})
    call = add_model(Ticket, form=form, writable=["name", name], actions=["update"])

    call("update", id=OURS, name="Renamed")

    assert (ours().name, getattr(ours(), name)) == ("Renamed", stored)
    with pytest.raises(InvalidArguments, match=name):
        call("update", id=OURS, **{name: wrong})


def test_clean_can_empty_a_field_that_has_a_default(add_model, monkeypatch):
    monkeypatch.setattr(Ticket._meta.get_field("door_code"), "default", "")

    class Form(forms.ModelForm):
        class Meta:
            model = Ticket
            fields = ["status", "door_code"]

        def clean(self):
            if self.cleaned_data["status"] == "closed":
                self.cleaned_data["door_code"] = ""

    store(door_code="1234")
    add_model(Ticket, form=Form, writable=["status"], actions=["update"])(
        "update", id=OURS, status="closed"
    )

    assert (ours().status, ours().door_code) == ("closed", "")
