import os
from urllib.parse import urlparse

address = urlparse(os.environ["DATABASE"])
if address.scheme:
    database = {"ENGINE": "django.db.backends.postgresql", "NAME": address.path[1:], "USER": address.username,
                "HOST": address.hostname, "PORT": address.port}
else:
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": os.environ["DATABASE"]}
DATABASES = {"default": database}

INSTALLED_APPS = ["django.contrib." + name for name in ("admin", "auth", "contenttypes", "sessions", "messages")] + ["shop"]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
TEMPLATES = [{
    "BACKEND": "django.template.backends.django.DjangoTemplates",
    "APP_DIRS": True,
    "OPTIONS": {"context_processors": [
        "django.template.context_processors.request",
        "django.contrib.auth.context_processors.auth",
        "django.contrib.messages.context_processors.messages",
    ]},
}]
ALLOWED_HOSTS = ["testserver"]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
ROOT_URLCONF = "shop.urls"
SECRET_KEY = "for tests"
STATIC_URL = "/static/"
TIME_ZONE = "Europe/London"
