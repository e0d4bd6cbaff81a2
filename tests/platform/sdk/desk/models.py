import uuid

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models


class Named(models.Model):
    name = models.CharField(max_length=50)

    class Meta:
        abstract = True

    def __str__(self):
        return self.name


class Company(Named):
    pass


class Label(Named):
    company = models.ForeignKey(Company, models.CASCADE)


class Unopened(Named):
    company = models.ForeignKey(Company, models.CASCADE)


class Ticket(Named):
    company = models.ForeignKey(Company, models.CASCADE)
    code = models.SlugField()
    status = models.CharField(
        max_length=10, choices={"open": "Open", "closed": "Closed"}, default="open"
    )
    priority = models.PositiveSmallIntegerField(default=2, choices={1: "High", 2: "Normal"})
    fee = models.DecimalField(max_digits=8, decimal_places=2, default=0)
    due_at = models.DateTimeField(null=True, blank=True)
    effort = models.DurationField(null=True, blank=True)
    door_code = models.CharField(max_length=20, blank=True)
    internal_note = models.TextField(blank=True)
    labels = models.ManyToManyField(Label, blank=True)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["company", "code"], name="desk_code")]

    def clean(self):
        if self.status == "closed" and self.priority == 1:
            raise ValidationError("An urgent ticket cannot be closed.")


class Comment(Named):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    ticket = models.ForeignKey(Ticket, models.CASCADE)
    author = models.CharField(max_length=50, blank=True)
    amount = models.DecimalField(max_digits=20, decimal_places=2, null=True, blank=True)
    details = models.JSONField(null=True, blank=True)
