from django.db import models

from relayport.sdk import TenantOwnedModel


class Entry(TenantOwnedModel):
    amount = models.FloatField()

    def __str__(self):
        return str(self.amount)


class Account(models.Model):
    customer = models.IntegerField()

    def __str__(self):
        return str(self.customer)


class Currency(models.Model):
    code = models.TextField(primary_key=True)

    def __str__(self):
        return self.code
