"""An unchanged Django query on a shrunk table: python with_django.py postgresql://…"""

import sys

import django
from django.conf import settings
from django.db import connection, models
from pgvector.django import CosineDistance, VectorField
from psycopg.conninfo import conninfo_to_dict

import slimvec_pgvector


def main(url: str) -> None:
    options = conninfo_to_dict(url)
    database = {"ENGINE": "django.db.backends.postgresql", "NAME": options.pop("dbname"), "OPTIONS": options}
    settings.configure(DATABASES={"default": database})
    django.setup()
    rewriter = slimvec_pgvector.register(connection)  # the only added line; in a project, in AppConfig.ready

    class Doc(models.Model):
        bucket = models.IntegerField()
        embedding = VectorField(dimensions=384)

        class Meta:
            app_label = "example"
            db_table = "docs"

    distance = CosineDistance("embedding", Doc.objects.get(id=42).embedding)
    nearest_docs = Doc.objects.filter(bucket__lt=50).annotate(distance=distance).order_by("distance")[:3]
    print([doc.id for doc in nearest_docs])
    print("two-pass:", rewriter.last and rewriter.last.rewritten)


if __name__ == "__main__":
    main(sys.argv[1])
