"""Runs one stage of Django's own migrations, and of the operations that an application's migrations use."""

import os
import sys

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection, migrations, models
from django.db.migrations.state import ProjectState

APPS = ("admin", "auth", "contenttypes", "sessions", "sites", "flatpages", "redirects")
settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}},
    INSTALLED_APPS=[f"django.contrib.{app}" for app in APPS],
)
django.setup()

OPERATIONS = [
    migrations.CreateModel(
        "Author", [("id", models.AutoField(primary_key=True)), ("name", models.CharField(max_length=9))]
    ),
    migrations.CreateModel(
        "Book",
        [("id", models.AutoField(primary_key=True)), ("author", models.ForeignKey("shelf.Author", models.CASCADE))],
    ),
    migrations.RunSQL("INSERT INTO shelf_author (name) VALUES ('Ann'); INSERT INTO shelf_book VALUES (1, 1)"),
    migrations.AddField("Book", "pages", models.IntegerField(default=100)),
    migrations.AddField("Book", "editors", models.ManyToManyField("shelf.Author", related_name="edited")),
    migrations.RenameField("Book", "pages", "length"),
    migrations.AlterField("Author", "id", models.BigAutoField(primary_key=True)),
    migrations.AlterField("Book", "length", models.CharField(max_length=20, unique=True)),
    migrations.RenameModel("Author", "Writer"),
    migrations.RunSQL("INSERT INTO shelf_book_editors (book_id, writer_id) VALUES (1, 1)"),
    migrations.RemoveField("Writer", "name"),
]


def migrate_application() -> None:
    state = ProjectState()
    for operation in OPERATIONS:
        migration = migrations.Migration("step", "shelf")
        migration.operations = [operation]
        with connection.schema_editor() as editor:
            state = migration.apply(state, editor)


if sys.argv[1:] == ["shelf"]:
    migrate_application()
else:
    call_command("migrate", *sys.argv[1:], skip_checks=True, verbosity=0)
