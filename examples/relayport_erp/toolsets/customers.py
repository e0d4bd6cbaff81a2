from django.db.models import OuterRef, Subquery
from django.utils.translation import gettext as _
from pydantic import BaseModel

from relayport.sdk import Call, Cursor, Limit, NotFound, Page, Toolset, WriteResult, paginate
from relayport_erp.models import Customer, CustomerNote, folded
from relayport_erp.toolsets.arguments import CustomerName, Note, Words

customers = Toolset("customers")


class CustomerSummary(BaseModel):
    name: str
    city: str
    latest_note: str | None


@customers.read(
    title={
        "en": "Search customers",
        "zh-CN": "搜索客户",
        "zh-TW": "搜尋客戶",
        "id": "Cari pelanggan",
    }
)
def search(
    call: Call, query: Words = None, cursor: Cursor = None, limit: Limit = 20
) -> Page[CustomerSummary]:
    """Search customers by name. Returns name, city and latest_note, by name, 20 per page."""
    notes = CustomerNote.objects.filter(customer=OuterRef("pk")).order_by("-id").values("text")
    found = Customer.objects.filter(folded_name__contains=folded(query or "")).values(
        "folded_name", "name", "city", latest_note=Subquery(notes[:1])
    )
    return paginate(found, cursor, limit, order_by=["folded_name"])


@customers.write(
    title={
        "en": "Add a customer note",
        "zh-CN": "添加客户备注",
        "zh-TW": "新增客戶備註",
        "id": "Tambah catatan pelanggan",
    }
)
def add_note(call: Call, customer: CustomerName, note: Note) -> WriteResult:
    """Add a note to the record of an existing customer, such as what was agreed on a call.
    Returns the note's id."""
    found = Customer.objects.filter(folded_name=folded(customer)).first()
    if found is None:
        raise NotFound(_("There is no customer named %(name)s.") % {"name": customer})
    added = CustomerNote.objects.create(customer=found, text=note)
    return WriteResult(id=str(added.pk), message=_("Note added to %(name)s") % {"name": found.name})
