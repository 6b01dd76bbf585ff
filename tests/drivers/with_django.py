"""Prints what Django's inspectdb, migrations and ORM see."""

import datetime as dt
import os

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction
from django.db.models import Count, F
from django.db.models.functions import TruncMonth

settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}},
    INSTALLED_APPS=[f"django.contrib.{app}" for app in ("auth", "contenttypes", "sessions", "sites", "flatpages")],
    TIME_ZONE="Europe/Paris",
)
django.setup()


def use_models():
    from django.contrib.auth.models import Group, User

    joined = dt.datetime(2030, 1, 31, 23, 30, tzinfo=dt.UTC)
    users = User.objects.bulk_create(User(username=f"user{n}", date_joined=joined) for n in range(5))
    Group.objects.create(name="guides").user_set.add(*users[:2])
    User.objects.filter(groups__name__istartswith="GUI").update(first_name=F("username"))
    months = User.objects.annotate(month=TruncMonth("date_joined")).values("month")
    print(list(months.annotate(n=Count("groups")).order_by("month")))
    with transaction.atomic():
        print(list(User.objects.select_for_update(skip_locked=True).order_by("id").values_list("first_name")))
    print([user.username for user in User.objects.order_by("-id").iterator(chunk_size=2)])
    print(User.objects.filter(username="user0").delete())
    call_command("flush", interactive=False)
    print(User.objects.create(username="again").id)


call_command("inspectdb", include_views=True, include_partitions=True)
call_command("migrate")
call_command("inspectdb", "auth_user", "auth_user_groups", "django_flatpage")
use_models()
call_command("migrate", "auth", "zero")
print(connection.introspection.table_names())
