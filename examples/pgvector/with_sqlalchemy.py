"""An unchanged SQLAlchemy query on a shrunk table: python with_sqlalchemy.py postgresql://…"""

import sys
from typing import Any

from pgvector.sqlalchemy import Vector
from sqlalchemy import create_engine, make_url, select
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

import slimvec_pgvector


class Base(DeclarativeBase):
    pass


class Doc(Base):
    __tablename__ = "docs"
    id: Mapped[int] = mapped_column(primary_key=True)
    bucket: Mapped[int]
    embedding: Mapped[Any] = mapped_column(Vector(384))


def main(url: str) -> None:
    engine = create_engine(make_url(url).set(drivername="postgresql+psycopg"))
    rewriter = slimvec_pgvector.register(engine)  # the only added line
    with Session(engine) as session:
        query = session.get_one(Doc, 42).embedding
        nearest_docs = (
            select(Doc).where(Doc.bucket < 50).order_by(Doc.embedding.cosine_distance(query)).limit(3)
        )
        print([doc.id for doc in session.scalars(nearest_docs)])
    print("two-pass:", rewriter.last and rewriter.last.rewritten)


if __name__ == "__main__":
    main(sys.argv[1])
