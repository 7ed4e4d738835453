import os
import uuid

from django.db import models

RELEASE = int(os.environ["RELEASE"])


class Tag(models.Model):
    word = models.CharField(max_length=40)


class Product(models.Model):
    code = models.UUIDField(default=uuid.uuid4, unique=True)
    if RELEASE == 1:
        name = models.CharField(max_length=40, unique=True)
    else:
        title = models.CharField(max_length=40, unique=True)
    price = models.DecimalField(max_digits=10, decimal_places=2)
    active = models.BooleanField(default=True)
    facts = models.JSONField(default=dict)
    expires = models.DateField(null=True)
    opens = models.TimeField(null=True)
    lead = models.DurationField(null=True)
    picture = models.BinaryField(null=True)
    changed = models.DateTimeField(auto_now=True)
    tags = models.ManyToManyField(Tag)


class Sale(models.Model):
    product = models.ForeignKey(Product, models.CASCADE)
    quantity = models.PositiveIntegerField()
    total = models.DecimalField(max_digits=12, decimal_places=2)
    sold = models.DateTimeField(db_index=True)
    receipt = models.UUIDField(default=uuid.uuid4)
    till = models.GenericIPAddressField(null=True)
    note = models.TextField()
    if RELEASE >= 2:
        channel = models.CharField(max_length=10, default="till")


if RELEASE >= 3:
    class Refund(models.Model):
        sale = models.ForeignKey(Sale, models.CASCADE)
        amount = models.DecimalField(max_digits=12, decimal_places=2)
