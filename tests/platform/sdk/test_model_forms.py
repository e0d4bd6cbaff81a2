"""`add_model(form=, save=)`, with forms as products write them."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from django import forms
from django.utils import translation
from django.utils.text import slugify
from hypothesis import given
from hypothesis import strategies as st

from relayport.sdk import Conflict, Forbidden, InvalidArguments, ToolError, Toolset
from relayport_tenants.audit.models import AuditEntry
from relayport_tools.authoring.definitions import DefinitionError
from relayport_tools.catalogue import registry
from tests.platform.sdk.desk import OURS, THEIRS
from tests.platform.sdk.desk.models import Comment, Label, Ticket

DUE = datetime(2026, 3, 1, 1, 2, 3, 456, UTC)


def ours():
    return Ticket.objects.get(pk=OURS)


def store(**values):
    Ticket.objects.filter(pk=OURS).update(**values)


class PlainForm(forms.Form):
    name = forms.CharField(max_length=80)
    code = forms.SlugField(required=False)
    status = forms.ChoiceField(choices=[("open", "Open"), ("closed", "Closed")])
    effort = forms.IntegerField(min_value=1, help_text="In minutes.")
    door_code = forms.CharField(required=False)
    internal_note = forms.CharField(required=False)

    def clean_code(self):
        return self.cleaned_data["code"] or slugify(self.cleaned_data.get("name", ""))[:20]

    def clean_effort(self):
        return timedelta(minutes=self.cleaned_data["effort"])

    def clean_door_code(self):
        door_code = self.cleaned_data["door_code"]
        if self.cleaned_data.get("status") == "closed" and not door_code.isdigit():
            raise forms.ValidationError("A closed door needs digits.")
        return door_code.upper()


PLAIN = {"form": PlainForm, "writable": ["name", "status", "effort", "door_code", "fee"]}


class WidgetsForm(forms.ModelForm):
    prefix = "ticket"
    due_at = forms.SplitDateTimeField(required=False, input_date_formats=["%d.%m.%Y"])
    fee = forms.DecimalField(localize=True, required=False, initial=5)
    notify = forms.BooleanField(required=False)
    day = forms.DateField(required=False, widget=forms.SelectDateWidget)
    pin = forms.CharField(required=False, widget=forms.PasswordInput)

    class Meta:
        model = Ticket
        fields = ["company", "name", "code", "priority", "fee", "due_at", "effort", "labels"]
        widgets = {"labels": forms.CheckboxSelectMultiple}

    def save(self):
        if self.cleaned_data["notify"]:
            self.instance.internal_note = f"{self.cleaned_data['day']} {self.changed_data}"
        return super().save()


WIDGETS = {
    "form": WidgetsForm,
    "writable": [name for name in WidgetsForm.base_fields if name != "company"],
}


def test_a_plain_form_checks_converts_and_fills_in_a_new_row(add_model):
    call = add_model(Ticket, **PLAIN)
    row = Ticket.objects.get(pk=call("create", name="Blue screen", effort=90, fee=2.5)["id"])

    assert (row.company_id, row.code, row.status) == (7, "blue-screen", "open")
    assert (row.effort, row.fee) == (timedelta(minutes=90), Decimal("2.5"))
    schema = registry.find("own.create").input_schema
    assert schema["required"] == ["name", "effort"]
    assert schema["properties"]["effort"] == {
        "type": "integer",
        "minimum": 1,
        "description": "In minutes.",
    }
    assert registry.find("own.update").input_schema["required"] == ["id"]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"name": " "}, "name: This field is required"),
        ({"name": "x" * 60}, "name: .* 50"),
        ({"status": "closed", "door_code": "abc"}, "door_code: A closed door"),
        ({"status": "closed"}, "door_code: A closed door"),
        ({"fee": 0.001}, "fee: "),
        ({"internal_note": "x"}, "internal_note"),
    ],
)
def test_errors_name_their_field_and_change_nothing(add_model, arguments, named):
    before = [*Ticket.objects.values()]
    with pytest.raises(InvalidArguments, match=named):
        add_model(Ticket, **PLAIN)("update", id=OURS, **arguments)
    assert [*Ticket.objects.values()] == before


@pytest.mark.parametrize("options", [PLAIN, WIDGETS])
@pytest.mark.parametrize("effort", [None, timedelta(seconds=90.5), timedelta(hours=1)])
def test_what_an_update_leaves_out_stays_exactly_as_it_was(add_model, options, effort):
    store(effort=effort, door_code=" abc ", internal_note="Note\n", due_at=DUE, fee="1.25")
    ours().labels.add(7)
    before = Ticket.objects.values().get(pk=OURS)

    add_model(Ticket, **options)("update", id=OURS, name="Renamed")

    assert Ticket.objects.values().get(pk=OURS) == before | {"name": "Renamed"}
    assert ours().labels.count() == 1


def test_clean_changes_a_field_that_was_left_out_only_because_of_one_that_was_sent(add_model):
    class Form(forms.Form):
        name = forms.CharField()
        code = forms.SlugField()
        effort = forms.IntegerField()
        fee = forms.DecimalField()

        def clean(self):
            cleaned = super().clean()
            cleaned["code"] = slugify(cleaned["name"])
            cleaned["effort"] = timedelta(minutes=cleaned["effort"])

    store(effort=timedelta(hours=1))
    call = add_model(Ticket, form=Form, writable=["name", "fee", "effort"], actions=["update"])

    call("update", id=OURS, fee=3)
    assert (ours().code, ours().effort) == ("t-1", timedelta(hours=1))
    call("update", id=OURS, name="New name", effort=5)
    assert (ours().code, ours().effort) == ("new-name", timedelta(minutes=5))


def test_each_widget_takes_the_contracts_format_in_any_language(add_model, desk, settings):
    settings.USE_THOUSAND_SEPARATOR = True
    desk.tenant.language = "id"  # It writes 1.234,5.
    desk.tenant.save()
    call = add_model(Ticket, **WIDGETS)
    values = {"due_at": DUE.isoformat(), "effort": "PT2H", "labels": [7], "day": "2026-04-05"}

    with translation.override("de"):
        call("update", id=OURS, fee=1234.5, notify=True, pin="sesame", priority=1, **values)

    row = ours()
    assert (row.fee, row.due_at, row.effort) == (Decimal("1234.5"), DUE, timedelta(hours=2))
    assert row.internal_note.startswith("2026-04-05 ['priority', 'fee', ")
    assert (row.priority, row.labels.get().pk) == (1, 7)
    assert "sesame" not in str(AuditEntry.objects.values().get(tool="own.update"))
    call("update", id=OURS, due_at=None, labels=[], notify=False)
    assert (ours().due_at, ours().labels.count()) == (None, 0)


def test_a_model_form_creates_within_the_tenant_and_its_unique_rules(add_model):
    call = add_model(Ticket, **WIDGETS)
    row = Ticket.objects.get(pk=call("create", name="New", code="t-2", labels=[7])["id"])
    assert (row.company_id, row.fee, row.priority, row.labels.get().pk) == (7, 5, 2, 7)
    with pytest.raises(InvalidArguments, match="labels: "):
        call("create", name="New", code="t-3", labels=[8])

    call = add_model(
        Ticket, form=forms.modelform_factory(Ticket, fields=["code"]), writable=["code", "name"]
    )
    with pytest.raises(InvalidArguments, match="already exists"):
        call("create", name="New", code="t-1")


@pytest.mark.parametrize("details", [{"a": [1.5]}, "text", "[1]", [], {}, 0, False, None])
def test_json_arrives_as_it_was_sent_and_a_child_keeps_to_our_parents(add_model, details):
    names = ["ticket", "name", "details"]
    form = forms.modelform_factory(Comment, fields=names)
    call = add_model(Comment, tenant="ticket__company", form=form, writable=names)

    key = call("create", ticket=OURS, name="Hello", details=details)["id"]
    call("update", id=key, name="Again")

    assert repr(Comment.objects.get().details) == repr(details)
    with pytest.raises(InvalidArguments, match="ticket: "):
        call("update", id=key, ticket=THEIRS)


def test_bare_ids_from_a_plain_form_must_be_the_tenants_too(add_model):
    class Form(forms.Form):
        labels = forms.MultipleChoiceField(choices=[(7, "Ours"), (8, "Theirs")])

    call = add_model(Ticket, form=Form, writable=["labels"], actions=["update"])
    call("update", id=OURS, labels=[7])
    with pytest.raises(InvalidArguments, match="labels: "):
        call("update", id=OURS, labels=[8])
    assert ours().labels.get().pk == 7


def test_not_even_a_forms_own_code_moves_a_row_to_another_tenant(add_model):
    class Form(PlainForm):
        def clean(self):
            return self.cleaned_data | {"company": 8}

    def save(call, row, form):
        row.company_id = 8
        row.save()

    for options in ({"form": Form}, {"save": save}):
        with pytest.raises((InvalidArguments, Forbidden)):
            add_model(Ticket, **PLAIN | options)("update", id=OURS, name="Moved")
    assert (ours().company_id, ours().name) == (7, "Ours printer")


class PersonalForm(forms.Form):
    name = forms.CharField()
    fee = forms.DecimalField(required=False)
    door_code = forms.CharField(required=False)
    label = forms.ModelChoiceField(None, required=False)
    status = forms.ChoiceField(choices=[("open", "Open")])

    def __init__(self, company_id, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.fields["label"].queryset = Label.objects.filter(company_id=company_id)
        self.fields["status"].choices = [("open", "Open"), ("closed", "Closed")]
        self.fields["door_code"].disabled = True
        self.fields["due_at"] = forms.DateTimeField(required=self.data.get("status") == "closed")
        del self.fields["fee"]


def test_a_constructor_gets_its_arguments_and_what_it_changes_counts(add_model):
    call = add_model(
        Ticket,
        form=PersonalForm,
        form_kwargs=lambda call, row: {"company_id": row.company_id},
        writable=[*PersonalForm.base_fields, "due_at"],
    )
    for arguments, named in [
        ({"fee": 1}, "fee: .*cannot be set"),
        ({"door_code": "1"}, "door_code: .*cannot be set"),
        ({"label": 8}, "label: "),
        ({"status": "closed"}, "due_at: .*required"),
    ]:
        with pytest.raises(InvalidArguments, match=named):
            call("update", id=OURS, **arguments)

    call("update", id=OURS, status="closed", label=7, due_at=DUE.isoformat())
    assert (ours().status, ours().due_at) == ("closed", DUE)


def test_a_field_that_only_the_constructor_adds_can_be_sent(add_model):
    class Form(forms.Form):
        def __init__(self, **options):
            super().__init__(**options)
            self.fields["count"] = forms.IntegerField(max_value=3)

    def save(call, row, form):
        store(name="x" * form.cleaned_data["count"])

    call = add_model(Ticket, form=Form, save=save, writable=["count", "cuont"], actions=["update"])
    assert call("update", id=OURS, count=2)["record"]["name"] == "xx"
    for wrong in ({"count": 4}, {"cuont": 1}):
        with pytest.raises(InvalidArguments, match=f"{next(iter(wrong))}: "):
            call("update", id=OURS, **wrong)


def test_properties_and_bare_ids_are_filled_from_the_record(add_model, monkeypatch):
    class Form(forms.Form):
        name = forms.CharField()
        shouted = forms.CharField()
        labels = forms.TypedMultipleChoiceField(choices=[(7, "Ours")], coerce=int)

        def clean(self):
            self.cleaned_data["name"] += " {shouted} {labels}".format(**self.cleaned_data)

    monkeypatch.setattr(Ticket, "shouted", property(lambda row: row.code.upper()), raising=False)
    ours().labels.add(7)
    call = add_model(Ticket, form=Form, writable=["name", "shouted"], actions=["update"])
    assert call("update", id=OURS, name="New")["record"]["name"] == "New T-1 [7]"
    assert ours().labels.get().pk == 7


@pytest.mark.parametrize("form", [None, WidgetsForm])
def test_save_stores_the_row_in_place_of_us(add_model, form):
    seen = []

    def save(call, row, form):
        seen.append((row._state.adding, form and form.cleaned_data["name"]))
        row.door_code = call.tenant.slug
        row.save()
        if row.name == "Late":
            raise Conflict("Too late.")

    call = add_model(Ticket, form=form, save=save, writable=["name", "code", "labels"])
    key = int(call("create", name="New", code="t-2", labels=[7])["id"])
    call("update", id=key, name="Newer")
    with pytest.raises(Conflict):
        call("update", id=key, name="Late")

    row = Ticket.objects.get(pk=key)
    assert (row.name, row.door_code, row.labels.get().pk) == ("Newer", "acme", 7)
    assert seen[:2] == [(True, form and "New"), (False, form and "Newer")]


def test_save_may_return_a_row_that_it_made_but_must_store_one(add_model, caplog):
    def save(call, row, form):
        return Ticket.objects.create(company_id=row.company_id, name=row.name.upper(), code="t-2")

    made = add_model(Ticket, writable=["name"], save=save)("create", name="New")
    assert made["record"] == {"id": Ticket.objects.get(code="t-2").pk, "name": "NEW"}
    with pytest.raises(ToolError):
        add_model(Ticket, writable=["name"], save=lambda *_: None)("create", name="Lost")
    assert "save must save the row" in caplog.text


ODD_VALUES = st.sampled_from(
    [None, True, "", " ", -1, 2**63, 1e308, "0001-01-01T00:00:00", "9999-12-31T23:59:59-12:00"]
) | st.sampled_from([[], [2**63], [None], {}, "x" * 3000, "7", "NaN", "P999999999D"])


@pytest.mark.parametrize("options", [PLAIN, WIDGETS])
def test_no_argument_causes_a_server_error(add_model, options):
    call = add_model(Ticket, **options)

    @given(st.sampled_from(options["writable"]), ODD_VALUES)
    def update(name, value):
        try:
            call("update", id=OURS, **{name: value})
        except ToolError as error:
            assert error.status < 500

    update()


class UploadForm(forms.Form):
    name = forms.FileField()


async def save_later(call, row, form):
    await row.asave()


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"form": PlainForm()}, "class of a Django form"),
        ({"form": forms.modelform_factory(Label, fields=["name"])}, "not a form of this model"),
        ({"form": PersonalForm}, "company_id.*form_kwargs"),
        ({"form": PersonalForm, "form_kwargs": lambda call: {}}, r"form_kwargs: .*\(call, row\)"),
        ({"form_kwargs": lambda call, row: {}}, "needs a form"),
        ({"form": PlainForm, "writable": []}, "need writable"),
        ({"form": PlainForm}, "create needs effort"),
        ({"form": PlainForm, "writable": ["nmae"]}, "nor the model has nmae"),
        ({"form": WidgetsForm, "writable": ["company"]}, "cannot set company"),
        ({"form": UploadForm}, "name needs a file"),
        ({"save": lambda row: None}, r"save: .*\(call, row, form\)"),
        ({"save": save_later}, "async"),
    ],
)
def test_a_wrong_declaration_is_refused_by_name(options, named):
    fair = {"tenant": "company", "fields": ["name"], "writable": ["name"]}
    with pytest.raises(DefinitionError, match=f"wrong, Ticket: .*{named}"):
        Toolset("wrong").add_model(Ticket, **fair | options)
