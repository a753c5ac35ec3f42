"""slimvec on PostgreSQL with pgvector."""

from slimvec_pgvector.rewriter.decisions import Decision, Rewriter
from slimvec_pgvector.rewriter.hooks import register, rewrite

__all__ = ["Decision", "Rewriter", "register", "rewrite"]
