"""Looks up an audit chain by its tenant's slug or by its id."""

from uuid import UUID

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from relayport_tenants.audit.models import Chain
from relayport_tenants.audit.sealing import open_chain
from relayport_tenants.models import Tenant


def chain_of_slug(slug: str) -> Chain:
    """The chain of the tenant that has the slug now, else of the deleted one that had it."""
    if tenant := Tenant.objects.filter(slug=slug).first():
        return open_chain(tenant)
    chains = list(Chain.objects.filter(tenant_slug=slug).exclude(tenant=None))
    if not chains:
        raise ValidationError(_("There is no tenant %(slug)s."), params={"slug": slug})
    if len(chains) > 1:
        raise ValidationError(
            _("Several deleted tenants were called %(slug)s. Choose a chain: %(chains)s"),
            params={"slug": slug, "chains": ", ".join(str(chain.pk) for chain in chains)},
        )
    return chains[0]


def chain_by_id(chain_id: UUID) -> Chain:
    if chain := Chain.objects.filter(pk=chain_id).first():
        return chain
    raise ValidationError(_("There is no chain %(id)s."), params={"id": chain_id})
