from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("shop", "0002_channel")]
    operations = [
        migrations.CreateModel("Refund", [
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("sale", models.ForeignKey("shop.sale", models.CASCADE)),
            ("amount", models.DecimalField(max_digits=12, decimal_places=2)),
        ]),
    ]
