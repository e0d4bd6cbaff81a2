"""A tenant's export holds a vendor's rows exactly, without secrets, and says what it left out."""

import io
import json
import zipfile
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from types import SimpleNamespace
from uuid import UUID

import pytest
from django.apps import apps
from django.contrib.contenttypes.fields import GenericForeignKey, GenericRelation
from django.contrib.contenttypes.models import ContentType
from django.contrib.postgres.fields import ArrayField, DecimalRangeField
from django.core.exceptions import ValidationError
from django.db import connection, models

from relayport.console.offboarding.archive import export_tenant_data
from relayport.console.offboarding.deletion import delete_tenant
from relayport_tenants.models import Tenant
from relayport_tenants.secrets import ENCRYPTED_PREFIX, encrypt
from relayport_tenants.tenants import update_tenant
from relayport_tools.jobs.models import Job, ResultPage
from tests.fixtures.calls import TESTER
from tests.tenants.audit.logbook import new_tenant


class Embedding:
    def __init__(self, text):
        self.text = text

    def __str__(self):
        return "[1, ..., 3]"


class EmbeddingField(models.Field):
    def db_type(self, connection):
        return "text"

    def from_db_value(self, value, *context):
        return Embedding(value)

    def get_prep_value(self, value):
        return getattr(value, "text", value)


class HugeIntegerField(models.Field):
    def db_type(self, connection):
        return "numeric(78)"

    def from_db_value(self, value, *context):
        return int(value)


@pytest.fixture
def vendor(db):
    """`model(name, **fields)` makes a table of the vendor's, for one test."""
    made = []

    def model(name, base=models.Model, /, **fields):
        made.append(type(name, (base,), {"__module__": "tests.platform.sdk.desk.models", **fields}))
        with connection.schema_editor() as editor:
            editor.create_model(made[-1])
        return made[-1]

    yield SimpleNamespace(model=model, tenant=new_tenant())
    for each in made:
        del apps.all_models["desk"][each._meta.model_name]
    apps.clear_cache()
    ContentType.objects.clear_cache()


def link(to=Tenant, **options):
    return models.ForeignKey(to, models.CASCADE, related_name="+", **options)


def export(tenant):
    """Each table's rows by its label, and the table of contents."""
    archive = zipfile.ZipFile(io.BytesIO(b"".join(export_tenant_data(TESTER, tenant))))
    contents = json.loads(archive.read("contents.json"))
    lines = {name: archive.read(f"tables/{name}.jsonl").splitlines() for name in contents["tables"]}
    rows = {name: [json.loads(x, parse_float=Decimal) for x in lines[name]] for name in lines}
    return rows, contents


def test_every_kind_of_column_is_exact(vendor):
    numbers = "[89860012345678901234, 99999999999999.99, 0.1234567890123456789012345, 1e400]"
    exact = json.loads(numbers, parse_float=Decimal)
    deep = "[" * 400 + "]" * 400
    moment = datetime(2026, 1, 2, 3, 4, 5, 120000, UTC)
    # The field, the value as Postgres reads it, and the value in the export.
    columns = {
        "iccids": (models.JSONField(), numbers, exact),
        "deep": (models.JSONField(), deep, json.loads(deep)),
        "absent": (models.JSONField(null=True), None, None),
        "documents": (ArrayField(models.JSONField()), f'{{"{numbers}"}}', [exact]),
        "amount": (models.DecimalField(max_digits=38, decimal_places=18), "1e-18", f"0.{1:018}"),
        "huge": (HugeIntegerField(), str(2**200), 2**200),
        "floats": (ArrayField(models.FloatField()), "{NaN,-inf}", ["NaN", "-Infinity"]),
        "ratio": (models.FloatField(), "0.1", Decimal("0.1")),
        "moment": (models.DateTimeField(), moment, moment.isoformat()),
        "never": (models.DateTimeField(), "infinity", "infinity"),
        "day": (models.DateField(), date(2026, 1, 2), "2026-01-02"),
        "opens": (models.TimeField(), time(9, 30), "09:30:00"),
        "lasts": (models.DurationField(), timedelta(1, 2, 3), "1 day, 0:00:02.000003"),
        "blob": (models.BinaryField(), b"\0\xff", "AP8="),
        "uuid": (models.UUIDField(), UUID(int=1), str(UUID(int=1))),
        "band": (DecimalRangeField(), "[0.1,99999999999999.99)", "[0.1, 99999999999999.99)"),
        "embedding": (EmbeddingField(), "[1,2,3]", "[1,2,3]"),
        "note": (models.TextField(), "林\n\u2028\\", "林\n\u2028\\"),
    }
    vendor.model("Sim", tenant=link(), **{name: each[0] for name, each in columns.items()})
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO desk_sim (id, tenant_id, {', '.join(columns)})"
            f" VALUES (1, %s{', %s' * len(columns)})",
            [vendor.tenant.pk, *(each[1] for each in columns.values())],
        )
    expected = {name: each[2] for name, each in columns.items()}
    assert export(vendor.tenant)[0]["desk.sim"] == [
        {"id": 1, "tenant_id": vendor.tenant.pk, **expected}
    ]


def test_secrets_are_left_out_and_listed(vendor, settings):
    settings.RELAYPORT_EXPORT_KEEP = ["desk.Shop.game_token"]
    settings.RELAYPORT_EXPORT_OMIT = ["relayport_erp.order"]
    secret = ["stripe_key", "accessToken", "signing_key_pem", "renamed"]
    fields = {name: models.TextField(default="s3cr3t") for name in secret}
    fields["renamed"].db_column = "api_key"
    options = {"pay": [{"clientSecret": "s3cr3t", "sim": 89860012345678901234}]}
    vendor.model(
        "Shop",
        tenant=link(),
        game_token=models.TextField(default="thimble"),
        has_password=models.BooleanField(default=True),
        options=models.JSONField(),
        **fields,
    ).objects.create(tenant=vendor.tenant, options=options)
    rows, contents = export(vendor.tenant)

    [shop] = rows["desk.shop"]
    assert "s3cr3t" not in str(rows)
    assert (shop["game_token"], shop["has_password"]) == ("thimble", True)
    assert shop["options"] == {"pay": [{"clientSecret": "[hidden]", "sim": 89860012345678901234}]}
    assert contents["tables"]["desk.shop"]["left_out"] == secret
    assert contents["tables"]["desk.shop"]["hidden"] == ["options.clientSecret"]
    assert contents["tables_left_out"] == ["relayport_erp.order"]


def test_a_jobs_answer_that_may_hold_a_secret_is_left_out_and_listed(vendor):
    stored = ENCRYPTED_PREFIX + encrypt("Card 4242 was declined.")
    job = Job.objects.create(tenant=vendor.tenant, call_id=UUID(int=1), error_message=stored)
    ResultPage.objects.create(job=job, number=0, result_json='{"of": "an unknown tool"}')
    rows, contents = export(vendor.tenant)

    assert rows["relayport_jobs.job"][0]["error_message"] == "[hidden]"
    assert contents["tables"]["relayport_jobs.job"]["hidden"] == ["error_message"]
    assert contents["tables"]["relayport_jobs.resultpage"]["rows_left_out"] == 1


def test_every_row_that_a_deletion_would_reach_is_exported(vendor):
    remark = vendor.model(
        "Remark",
        content_type=link(ContentType),
        object_id=models.BigIntegerField(),
        subject=GenericForeignKey(),
    )
    party = vendor.model("Party", name=models.TextField())
    buyer = vendor.model("Buyer", party, tenant=link(), remarks=GenericRelation(remark))
    photo = vendor.model("Photo", tenant=link(null=True), buyer=link(buyer, null=True))
    other = new_tenant("globex")
    ours, theirs = (buyer.objects.create(tenant=t, name=t.slug) for t in (vendor.tenant, other))
    remarks = [remark.objects.create(subject=each) for each in (ours, theirs)]
    photos = [photo.objects.create(buyer=ours), photo.objects.create(tenant=vendor.tenant)]
    photo.objects.create(buyer=theirs)
    stray = photo.objects.create(buyer=ours, tenant=other)
    update_tenant(TESTER, vendor.tenant, status="suspended")
    rows, _contents = export(vendor.tenant)

    assert [row["name"] for row in rows["desk.buyer"]] == ["acme"]
    assert [row["id"] for row in rows["desk.remark"]] == [remarks[0].pk]
    assert [row["id"] for row in rows["desk.photo"]] == [each.pk for each in photos]

    with pytest.raises(ValidationError, match=r"Nothing was deleted: rows in desk\.photo"):
        delete_tenant(TESTER, vendor.tenant, confirm="acme")
    stray.delete()
    delete_tenant(TESTER, vendor.tenant, confirm="acme")
    assert [each.name for each in party.objects.all()] == ["globex"]
