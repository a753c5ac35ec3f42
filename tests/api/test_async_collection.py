import asyncio

import slimvec


def test_sync_search_works_in_running_event_loop():
    async def search():
        with slimvec.open(":memory:", dim=2) as collection:
            collection.upsert([1], [[1, 0]])
            return collection.search([1, 0])

    assert [hit.id for hit in asyncio.run(search())] == [1]


def test_open_async_is_awaitable():
    async def search():
        collection = await slimvec.open_async(":memory:", dim=2)
        await collection.upsert([5], [[0, 1]])
        hits = await collection.search([0, 1])
        await collection.close()
        return hits

    assert [hit.id for hit in asyncio.run(search())] == [5]
