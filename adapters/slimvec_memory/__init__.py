"""The embedded store: codes in RAM, full vectors memory-mapped, ids and payloads in SQLite.

Imports point one way: `backend` and `adapter` > `search` > `store` > `index` > `storage`.
"""
