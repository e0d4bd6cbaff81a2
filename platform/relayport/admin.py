"""Puts your own models in the console: `@admin.register(Note, site=site)`."""

from relayport.console.site import site
from relayport.console.vendor_models.admin import TenantModelAdmin

__all__ = ["TenantModelAdmin", "site"]
