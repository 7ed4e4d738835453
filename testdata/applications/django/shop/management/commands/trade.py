import json
import sys
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.core.management import BaseCommand
from django.db import transaction
from django.db.models import Count, F, Max, Q, Sum
from django.db.models.functions import TruncDate
from django.test import Client

from shop import models
from shop.models import RELEASE, Product, Sale, Tag

NAME = "name" if RELEASE == 1 else "title"
OPENING = datetime(2027, 6, 7, 22, 30, tzinfo=UTC)


def product(n):
    return Product.objects.get(code=uuid.UUID(int=n + 0xABC))


def seed():
    User.objects.create_superuser("manager", password="right")
    for n, price in enumerate(["9.00", "25.50", "100.00", "995.99", "0.10"]):
        Product.objects.create(
            **{NAME: f"Product {n}"}, code=uuid.UUID(int=n + 0xABC), price=Decimal(price), active=n != 3,
            facts={"size": n, "colour": "red" if n % 2 else "grün"}, expires=date(2027, 9 + n % 3, 1),
            opens=time(8 + n, 30, 0, 250000 * (n % 2)), lead=timedelta(hours=10 * n, microseconds=n), picture=bytes([n, 0, 255]),
        ).tags.add(Tag.objects.create(word=f"tag {n}"))


def stock(name):
    return Product.objects.create(**{NAME: name}, price=Decimal("120.00"), lead=timedelta(minutes=90), opens=time(9)).pk


@transaction.atomic
def sell(note, n):
    item = product(n)
    sold = OPENING + timedelta(minutes=20 * n, microseconds=120000 * (n % 2))
    return Sale.objects.create(product=item, quantity=n + 1, total=item.price * (n + 1), sold=sold, note=note,
                               receipt=uuid.uuid5(uuid.NAMESPACE_OID, note), till="10.0.0.7").pk


def note(key):
    return Sale.objects.get(pk=key).note


def reprice(n, price):
    item = product(n)
    item.price = Decimal(price)
    item.facts["offer"] = True
    item.save()


def cancel(note):
    Sale.objects.get(note=note).delete()


def refund(note):
    sale = Sale.objects.get(note=note)
    return models.Refund.objects.create(sale=sale, amount=sale.total).pk


def login(password):
    browser = Client()
    browser.post("/admin/login/", {"username": "manager", "password": password})
    return browser.post("/admin/shop/tag/add/", {"word": "by the admin"}).url == "/admin/shop/tag/"


def sessions():
    return Session.objects.count()


def report():
    products, sales = Product.objects.order_by("pk"), Sale.objects.order_by("pk")

    def names(*conditions, **lookups):
        return list(products.filter(*conditions, **lookups).values_list(NAME, flat=True))

    def notes(**lookups):
        return list(sales.filter(**lookups).values_list("note", flat=True))

    return {
        "products": [{**row, "picture": bytes(row["picture"] or b"").hex()} for row in products.values()],
        "sales": list(sales.values()),
        "refunds": list(models.Refund.objects.order_by("pk").values()) if RELEASE >= 3 else "none",
        "dear": names(price__gt=100),
        "priced": names(price=Decimal("100")),
        "by price": list(products.order_by("price", "pk").values_list("pk", flat=True)),
        "by code": names(code=uuid.UUID(int=0xABC)),
        "inactive": names(active=False),
        "coloured": names(facts__colour="grün"),
        "sized": names(facts__size__gte=3),
        "expiring": names(expires__month=10),
        "opening": names(Q(opens=time(8, 30)) | Q(opens__gt=time(11, 30))),
        "slow": names(lead__gt=timedelta(days=1)),
        "quick": names(lead=timedelta(0)),
        "tagged": names(tags__word="tag 2"),
        "at opening": notes(sold=OPENING),
        "within the hour": notes(sold__range=(OPENING, OPENING + timedelta(hours=1))),
        "after midnight": notes(sold__date=date(2027, 6, 8)),
        "by receipt": notes(receipt=uuid.uuid5(uuid.NAMESPACE_OID, "north 1")),
        "by till": notes(till="10.0.0.7"),
        "in bulk": notes(total__gt=F("product__price")),
        "days": list(sales.annotate(day=TruncDate("sold")).values("day").annotate(n=Count("pk")).order_by("day")),
        "takings": f"{sales.aggregate(sum=Sum('total'))['sum']:.2f}",
        "latest": sales.aggregate(last=Max("sold")),
        "admin's log": LogEntry.objects.count(),
    }


class Command(BaseCommand):
    def handle(self, **options):
        for line in sys.stdin:
            name, *args = json.loads(line)
            print(json.dumps(globals()[name](*args), default=str, sort_keys=True), flush=True)
