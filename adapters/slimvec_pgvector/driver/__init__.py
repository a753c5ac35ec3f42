"""Connections, transactions and wire formats, over blocking and asyncio psycopg."""
