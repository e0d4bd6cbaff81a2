"""Importing tenants: at the command line, in admin and through the API."""

import io
import re
import zipfile
from datetime import date
from pathlib import Path

import openpyxl
import pytest
from django.contrib.staticfiles import finders
from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command
from hypothesis import given
from hypothesis import strategies as st

from relayport.console.tenant_import import sheets
from relayport.console.tenant_import.changes import import_tenants
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.models import Tenant
from relayport_tools.catalogue.plans import create_plan
from tests.fixtures.calls import TESTER

CLEAN = (
    "slug,name,plan,timezone\n"
    "huadong,华东贸易,Standard,Asia/Shanghai\n"
    'maju,"Maju Jaya, PT",,Asia/Jakarta\n'
)
IMPORTED = [
    ("huadong", "华东贸易", "Standard", "Asia/Shanghai"),
    ("maju", "Maju Jaya, PT", None, "Asia/Jakarta"),
]
TABLE = [["slug", "name", "plan", "timezone"], *map(list, IMPORTED)]


def workbook(*pages, change=lambda book: None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in pages:
        page = book.create_sheet()
        for row in rows:
            page.append(row)
    change(book)
    book.save(content := io.BytesIO())
    return content.getvalue()


def stored():
    fields = ("slug", "name", "subscription__plan__name", "timezone")
    return list(Tenant.objects.order_by("slug").values_list(*fields))


@pytest.fixture
def run(db, tmp_path):
    create_plan(TESTER, name="Standard", tools=["orders.search"])

    def run(content, *options):
        path, output = tmp_path / "tenants", io.StringIO()
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        call_command("tenants", "import", str(path), *options, stdout=output, stderr=output)
        return output.getvalue()

    return run


SEMICOLONS = CLEAN.replace(",", ";").replace('"Maju Jaya; PT"', "Maju Jaya, PT")
SAME_FILE = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": SEMICOLONS,
    "sep line": "sep=;\n" + SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "title and empty rows": "Daftar pelanggan, 2026;;;\n;;;\n" + SEMICOLONS + ";;;\n\n",
    "header case": CLEAN.replace("slug,name,plan,timezone", " SLUG ,Name*,Plan,Time Zone"),
    "chinese header": CLEAN.replace("slug,name,plan,timezone", "标识,名称,套餐,时区"),
    "value case": CLEAN.replace("hua", "HUA").replace("Standard", "standard").replace("As", "as"),
    "padding": CLEAN.replace("g,", "g\u3000, ").replace("maju,", "\u200bmaju\xa0, "),
    "header again": CLEAN.replace("maju,", "slug,name,plan,timezone\nmaju,"),
    "xlsx": workbook(TABLE),
    "xlsx with a title": workbook([["客户名单"], [], *([None, *row] for row in TABLE)]),
    "xlsx with a cover": workbook([["Read me"]], TABLE),
}


@pytest.mark.parametrize("form", SAME_FILE)
def test_a_file_as_people_save_it_gives_the_same_tenants(run, form):
    run(SAME_FILE[form])
    assert stored() == IMPORTED


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("gb18030", "华东"), ("big5", "華東"), ("windows-1252", "Café"), ("utf-16", "华东")],
)
def test_another_encoding_is_chosen_and_never_guessed(run, encoding, name):
    content = f"slug,name\nacme,{name}\n".encode(encoding)
    with pytest.raises(CommandError, match=r"is not utf-8\. Choose .* gb18030"):
        run(content)
    run(content, "--encoding", encoding.upper())
    assert Tenant.objects.get().name == name


def test_a_dry_run_shows_the_changes_and_saves_nothing(run):
    assert "New  maju  name: Maju Jaya, PT" in run(CLEAN, "--dry-run")
    assert stored() == []


def test_a_second_run_changes_and_logs_nothing(run):
    run(CLEAN)
    entries = AuditEntry.objects.count()
    assert "New: 0. Changed: 0. Unchanged: 2." in run(CLEAN)
    assert (stored(), AuditEntry.objects.count()) == (IMPORTED, entries)


def test_a_known_slug_is_updated_and_an_empty_cell_changes_nothing(run):
    run(CLEAN)
    output = run("slug,name,plan,timezone,notes\nmaju,Maju Baru,Standard,,call first\n")

    assert "name: Maju Jaya, PT -> Maju Baru" in output
    assert "not imported: notes" in output
    assert stored()[1] == ("maju", "Maju Baru", "Standard", "Asia/Jakarta")
    entry = AuditEntry.objects.get(tool="tenant.update")
    assert entry.arguments == {"before": {"name": "Maju Jaya, PT"}, "after": {"name": "Maju Baru"}}


def test_every_error_is_named_by_row_and_nothing_is_imported(run):
    rows = {
        "bad slug!,Name,,,": "slug: Use lower-case",
        "a,,,,": "name: this is empty",
        "b,B,Gold,,": "plan: There is no plan Gold. Plans: Standard",
        "c,C,,WIB,": "timezone: WIB is not a time zone",
        "good,Again,,,": "slug: row 3 has the same one",
        "d,D,,,7": "external_id: good has this one",
        "e,#N/A,,,": "name: This is the result of a formula",
        "f,F,,,1.23457E+17": "external_id: Excel rounded",
        "g,G\0,,,\0": "name: This holds a character",
        "h,H,,,,Ltd": "“Ltd” is under no heading",
        f"i,{'n' * 201},,,": "name: Ensure this value has at most 200",
    }
    with pytest.raises(CommandError) as refusal:
        run("Title\nslug,name,plan,timezone,external_id\ngood,Good,,,7\n\n" + "\n".join(rows))
    for number, error in enumerate(rows.values(), 5):
        assert f"Row {number}: {error}" in str(refusal.value)
    assert stored() == []


def test_excel_numbers_are_read_as_they_are_shown(run):
    def pad(book):
        book.active["A3"].number_format = "0000"

    run(workbook([["slug", "name"], [1001.0, 360], [7, "Bond"]], change=pad))
    assert [row[:2] for row in stored()] == [("0007", "Bond"), ("1001", "360")]


def packed(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("part", content)
    return file.getvalue()


REFUSED = {
    "is empty": b"",
    "No header": "id,title\n1,Acme\n",
    "no tenants below": "slug,name\n,\n",
    "column name twice": "slug,name,Name\na,b,c\n",
    "Row 2 has a quotation mark": 'slug,name\na,"Acme\nb,Globex\n',
    ".xls file": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    "damaged": workbook(TABLE)[:900],
    "not an .xlsx": packed(b"text"),
    "unpacks to more": packed(bytes(sheets.MAX_UNPACKED_BYTES + 1)),
    "Several sheets": workbook(TABLE, TABLE),
    "made a date": workbook([["slug", "name"], ["a", date(2026, 3, 1)]]),
    "larger than 5 MB": b"x" * (sheets.MAX_FILE_BYTES + 1),
    "more than 10000 tenants": "slug,name\n" + "a,b\n" * (sheets.MAX_ROWS + 1),
    "more than 100 columns": "slug,name" + ",x" * 99 + "\na,b\n",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(run, cause):
    with pytest.raises(CommandError, match=re.escape(cause)):
        run(REFUSED[cause])


def test_new_tenants_take_a_fixed_number_of_queries(run, django_assert_max_num_queries):
    with django_assert_max_num_queries(15):
        run("slug,name,plan\n" + "".join(f"t{n},T {n},Standard\n" for n in range(200)))
    assert AuditEntry.objects.filter(tool__in=["tenant.create", "tenant.plan"]).count() == 400


@given(st.text(alphabet='ab1,;"\n\r\t \0é名-', max_size=40))
def test_any_text_is_previewed_or_refused_with_a_message(db, text):
    try:
        sheet = sheets.read_sheet(io.BytesIO(f"slug,name,external_id\n{text}".encode()))
    except ValidationError as error:
        assert error.messages
    else:
        for row in import_tenants(TESTER, sheet, dry_run=True).rows:
            if not row.errors:
                Tenant(**row.values).full_clean()


def test_the_example_in_the_docs_imports(run):
    page = (Path(__file__).parents[3] / "docs/tenant-import.md").read_text()
    example, output = re.findall(r"```(?:csv|text)\n(.*?)```", page, re.DOTALL)[:2]
    assert run(example, "--dry-run") == output


def upload(content, **fields):
    return {"file": SimpleUploadedFile("t.csv", content.encode()), "encoding": "utf-8", **fields}


def test_admin_previews_then_imports_what_was_previewed(run, as_admin):
    preview = as_admin.post("/admin/tenant-import/", upload(CLEAN))
    assert "Import 2 tenants" in preview.text and stored() == []

    confirm, rows = "/admin/tenant-import/confirm/", preview.context["rows"]
    assert "too old" in as_admin.post(confirm, {"rows": rows + "x"}, follow=True).text
    assert "New: 2." in as_admin.post(confirm, {"rows": rows}, follow=True).text
    assert "Unchanged: 2." in as_admin.post(confirm, {"rows": rows}, follow=True).text
    assert stored() == IMPORTED


def test_admin_shows_errors_as_text_and_offers_no_import(run, as_admin):
    preview = as_admin.post("/admin/tenant-import/", upload(CLEAN + "x,<b>X,<b>Gold\n"))
    assert "There is no plan &lt;b&gt;Gold" in preview.text
    assert "<b>" not in preview.text and "/confirm/" not in preview.text


def test_the_api_imports_and_names_errors_by_row(run, api):
    def send(content, **fields):
        return api.client.post("/api/v1/tenant-imports/", upload(content, **fields)).json()

    assert list(send(CLEAN + "x,\n")["error"]["fields"]) == ["rows.4"]
    assert (send(CLEAN, dry_run=True)["counts"]["create"], stored()) == (2, [])
    assert (send(CLEAN)["applied"], stored()) == (True, IMPORTED)


def test_the_sample_file_imports(run):
    assert "New: 2." in run(Path(finders.find("console/sample-tenants.csv")).read_bytes())


@pytest.mark.parametrize("number", [1.23456789012345e17, 1234567890123450, -1e20])
def test_a_number_that_excel_rounded_is_refused_in_both_formats(db, number):
    header = ["slug", "name", "external_id"]
    files = [workbook([header, ["a", "A", number]]), f"{','.join(header)}\na,A,{number:G}".encode()]
    for content in files:
        [row] = import_tenants(TESTER, sheets.read_sheet(io.BytesIO(content))).rows
        assert row.errors == ["external_id: Excel rounded this number. Format the cell as text."]


def test_long_ids_that_excel_kept_whole_are_stored_exactly(run):
    rows = [["a", "A", 999_999_999_999_999], ["b", "B", "123456789012345678"]]
    run(workbook([["slug", "name", "external_id"], *rows]))
    assert dict(Tenant.objects.values_list("slug", "external_id")) == {
        r[0]: str(r[2]) for r in rows
    }


@pytest.mark.parametrize(
    "header",
    [
        "Slug,Name,Plan,Time zone,Language of messages,External id",
        "标识名,名称,套餐,时区,消息语言,外部 ID",
        "代稱,名稱,方案,時區,訊息語言,外部 ID",
        "Slug,Nama,Paket,Zona waktu,Bahasa pesan,ID eksternal",
        "标识名,租户,套餐,时区,语言,external_id,",
        "slug,name,plan,timezone,language,external_id,Tenant",
    ],
)
def test_the_consoles_own_labels_are_headings(header):
    cells = ["a", "A", "Standard", "UTC", "id", "7"]
    [row] = sheets.read_sheet(io.BytesIO(f"{header}\n{','.join(cells)}".encode())).rows
    assert row.values == dict(zip(sheets.HEADINGS, cells, strict=True))
