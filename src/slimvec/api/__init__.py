"""`Collection` and `AsyncCollection`, and the functions that open them."""

from slimvec.api.async_collection import AsyncCollection, open_async
from slimvec.api.collection import Collection, open

__all__ = ["AsyncCollection", "Collection", "open", "open_async"]
