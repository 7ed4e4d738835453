from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("shop", "0001_shop")]
    operations = [
        migrations.RenameField("product", "name", "title"),
        migrations.AddField("sale", "channel", models.CharField(max_length=10, default="till")),
    ]
