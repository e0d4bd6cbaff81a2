"""Held writes: jobs that wait until one of the tenant's approvers accepts them."""
