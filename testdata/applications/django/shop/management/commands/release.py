from django.core.management import BaseCommand, call_command

from shop.models import RELEASE


class Command(BaseCommand):
    help = "Runs the migrations up to this release."

    def handle(self, **options):
        if RELEASE == 1:
            for app in ("auth", "admin", "sessions"):
                call_command("migrate", app)
        call_command("migrate", "shop", f"{RELEASE:04}")
