from django.contrib import admin
from django.urls import path

from shop.models import Tag

admin.site.register(Tag)
urlpatterns = [path("admin/", admin.site.urls)]
