import uuid

from django.db import migrations, models


def key():
    return "id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")


class Migration(migrations.Migration):
    operations = [
        migrations.CreateModel("Tag", [key(), ("word", models.CharField(max_length=40))]),
        migrations.CreateModel("Product", [
            key(),
            ("code", models.UUIDField(default=uuid.uuid4, unique=True)),
            ("name", models.CharField(max_length=40, unique=True)),
            ("price", models.DecimalField(max_digits=10, decimal_places=2)),
            ("active", models.BooleanField(default=True)),
            ("facts", models.JSONField(default=dict)),
            ("expires", models.DateField(null=True)),
            ("opens", models.TimeField(null=True)),
            ("lead", models.DurationField(null=True)),
            ("picture", models.BinaryField(null=True)),
            ("changed", models.DateTimeField(auto_now=True)),
            ("tags", models.ManyToManyField("shop.tag")),
        ]),
        migrations.CreateModel("Sale", [
            key(),
            ("product", models.ForeignKey("shop.product", models.CASCADE)),
            ("quantity", models.PositiveIntegerField()),
            ("total", models.DecimalField(max_digits=12, decimal_places=2)),
            ("sold", models.DateTimeField(db_index=True)),
            ("receipt", models.UUIDField(default=uuid.uuid4)),
            ("till", models.GenericIPAddressField(null=True)),
            ("note", models.TextField()),
        ]),
    ]
