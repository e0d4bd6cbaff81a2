"""No query here names a tenant: row security adds that."""

from relayport_erp.toolsets.customers import customers
from relayport_erp.toolsets.inventory import inventory
from relayport_erp.toolsets.orders import orders
from relayport_erp.toolsets.products import products
from relayport_erp.toolsets.reports import reports

__all__ = ["customers", "inventory", "orders", "products", "reports"]
