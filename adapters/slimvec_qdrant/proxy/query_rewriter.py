"""Rewrites a query tree, so that each dense leaf builds a shortlist from the codes and then rescores it."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from qdrant_client import AsyncQdrantClient, models
from qdrant_client.http.models import QueryResponse

from slimvec.adapter.paging import fetch_pages
from slimvec.model.limits import MAX_SEARCH_DEPTH
from slimvec.model.search import FirstPass, SearchRequest
from slimvec_qdrant.collection.layout import CollectionLayout, ShrunkVector
from slimvec_qdrant.collection.metadata import get_code_vector_name
from slimvec_qdrant.points.repair import CodeRepairer
from slimvec_qdrant.proxy.missing_codes import MissingCodeMonitor
from slimvec_qdrant.proxy.prefetches import (
    build_missing_code_prefetch,
    build_shortlist_prefetch,
    get_full_precision_params,
)
from slimvec_qdrant.proxy.query_nodes import (
    DEFAULT_QUERY_LIMIT,
    NodeChanges,
    QueryNode,
    convert_to_arguments,
    convert_to_model,
    extract_query_inputs,
)
from slimvec_qdrant.proxy.query_vectors import compute_query_vector, resolve_point_ids

# Sends the requests at the given indices with their changes, and returns the responses in that order.
type RequestSender = Callable[[dict[int, NodeChanges]], Awaitable[Sequence[QueryResponse]]]

# These score vectors in ways for which the codes were not verified.
_EXACT_ONLY_QUERY_TYPES = (
    models.RecommendQuery,
    models.DiscoverQuery,
    models.ContextQuery,
    models.RelevanceFeedbackQuery,
)


@dataclass(slots=True)
class QueryRewriter:
    """Rewrites and runs the queries of one client call.

    Attributes:
        read_options: The call's `consistency` and `timeout`, which also apply to added requests.
        overrides: The adapter's search options. The drop-in clients use the defaults.
    """

    client: AsyncQdrantClient
    monitor: MissingCodeMonitor
    collection: str
    layout: CollectionLayout
    read_options: Mapping[str, Any]
    overrides: SearchRequest

    async def run_queries(self, roots: Sequence[QueryNode], send: RequestSender) -> list[QueryResponse]:
        """Rewrite and send `roots`, and repeat as an exact search each one that returns too few points."""
        changes = {index: await self._rewrite_root(root) for index, root in enumerate(roots)}
        responses = list(await send(changes))
        retries = {
            index: changes[index] | {"prefetch": None}
            for index, root in enumerate(roots)
            if self._needs_exact_retry(root, changes[index], responses[index])
        }
        if retries:
            for index, response in zip(retries, await send(retries), strict=True):
                responses[index] = response
        return responses

    async def run_batch(self, requests: Sequence[models.QueryRequest], **options: Any) -> list[QueryResponse]:
        """Run `requests` as `query_batch_points` does with `options`."""
        # The core's paging and verification request a k that can exceed strict mode's limit.
        if self.overrides.k > max(DEFAULT_QUERY_LIMIT, self.layout.limits.max_query_limit):
            return [
                await self._query_top_k(QueryNode.from_model(request), self.overrides.k, request.with_payload)
                for request in requests
            ]

        async def send_requests(changes_by_index: dict[int, NodeChanges]) -> list[QueryResponse]:
            rewritten = [
                requests[index].model_copy(update=changes) for index, changes in changes_by_index.items()
            ]
            return await self.client.query_batch_points(self.collection, requests=rewritten, **options)

        return await self.run_queries([QueryNode.from_model(request) for request in requests], send_requests)

    async def rewrite_node(
        self, node: QueryNode, *, is_filtered: bool, hit_count: int | None = None
    ) -> NodeChanges:
        """Return the changes that make `node` two-pass or exact. Its query, limit and threshold are kept.

        `is_filtered` says that an ancestor restricts the points. `hit_count` replaces limit plus offset.
        """
        is_filtered = is_filtered or node.filter is not None
        if node.prefetch:
            prefetches = []
            for prefetch in node.list_prefetches():
                changes = await self.rewrite_node(QueryNode.from_model(prefetch), is_filtered=is_filtered)
                prefetches.append(prefetch.model_copy(update=changes))
            return {"prefetch": prefetches}
        shrunk_vector = self.layout.shrunk_vectors.get(node.using or "")
        if shrunk_vector is None or not (self.overrides.version or shrunk_vector.state.active):
            return {}
        hit_count = hit_count or (node.limit or DEFAULT_QUERY_LIMIT) + (node.offset or 0)
        if mmr := node.mmr:
            hit_count = mmr.candidates_limit or hit_count
        return await self._rewrite_leaf(node, shrunk_vector, hit_count, is_filtered=is_filtered)

    async def check_missing_codes(
        self, shrunk_vector: ShrunkVector, first_pass: FirstPass
    ) -> models.Filter | None:
        """Return the filter for points without a code if there may be any. It can also repair some."""
        name = get_code_vector_name(first_pass.version)
        transform = shrunk_vector.transforms[name]
        repairer = CodeRepairer(self.client, self.collection, shrunk_vector.name, name, transform)
        repair = self.overrides.version is None  # the coordinator repairs a version under verification
        if await self.monitor.may_have_missing_codes(repairer, self.layout, repair=repair):
            return repairer.build_missing_code_filter()
        return None

    async def _rewrite_leaf(
        self, node: QueryNode, shrunk_vector: ShrunkVector, hit_count: int, *, is_filtered: bool
    ) -> NodeChanges:
        params = convert_to_model(models.SearchParams, node.params)
        inputs = extract_query_inputs(node.query)
        if (params and params.exact) or not (inputs or isinstance(node.query, _EXACT_ONLY_QUERY_TYPES)):
            return {}
        limits, overrides = self.layout.limits, self.overrides
        request = SearchRequest(
            hit_count, shortlist=overrides.shortlist, version=overrides.version, effort=overrides.effort
        )
        first_pass = shrunk_vector.state.first_pass(request, self.layout.point_count, filtered=is_filtered)
        transform = first_pass and shrunk_vector.transforms.get(get_code_vector_name(first_pass.version))
        if inputs is None or first_pass is None or transform is None:
            return {"params": get_full_precision_params(limits)}
        if first_pass.shortlist > limits.max_query_limit and not overrides.version:
            return {}  # a truncated shortlist would lose recall, so search the full vectors
        inputs = await resolve_point_ids(self.client, self.collection, node, inputs, self.read_options)
        query_vector = compute_query_vector(transform, inputs)
        if query_vector is None:
            return {}
        prefetches = [
            build_shortlist_prefetch(
                transform, first_pass, query_vector, limits, user_params=params, is_filtered=is_filtered
            )
        ]
        if missing_code_filter := await self.check_missing_codes(shrunk_vector, first_pass):
            prefetches.append(
                build_missing_code_prefetch(
                    shrunk_vector, missing_code_filter, query_vector, limits, hit_count=hit_count
                )
            )
        return {"params": get_full_precision_params(limits), "prefetch": prefetches}

    async def _rewrite_root(self, root: QueryNode) -> NodeChanges:
        """Return the changes to a request. One with an offset is restricted to the points of its page."""
        if not root.offset:
            return await self.rewrite_node(root, is_filtered=False)
        can_page = self.layout.limits.allows_any_filter and not (root.prefetch or root.mmr)
        if not (can_page and root.offset <= MAX_SEARCH_DEPTH):
            return await self.rewrite_node(root, is_filtered=False)
        page_size = max(1, root.limit or DEFAULT_QUERY_LIMIT)
        first_page_changes = await self.rewrite_node(root, is_filtered=False, hit_count=page_size)
        if "prefetch" not in first_page_changes:
            return first_page_changes

        async def search_top_k(k: int) -> list[list[models.ScoredPoint]]:
            response = await self._query_top_k(root, k, with_payload=False)
            return [response.points]

        [page] = await fetch_pages(
            search_top_k, lambda point: (point.id, point.shard_key), offset=root.offset, page_size=page_size
        )
        return {
            "filter": _restrict_filter(root.filter, [point.id for point in page]),
            "params": get_full_precision_params(self.layout.limits),
            "offset": 0,
        }

    def _needs_exact_retry(self, root: QueryNode, changes: NodeChanges, response: QueryResponse) -> bool:
        """Return whether a graph traversal may have ended early, as under a filter or after deletes."""
        return (
            len(response.points) < (root.limit or DEFAULT_QUERY_LIMIT)
            and "prefetch" in changes
            and not (root.prefetch or root.mmr)
            and root.score_threshold is None
            and self.layout.limits.allows_exact_search
        )

    async def _query_top_k(
        self, root: QueryNode, k: int, with_payload: models.WithPayloadInterface | None
    ) -> QueryResponse:
        """Return the best `k` points, in several requests if `k` exceeds strict mode's `max_query_limit`."""
        node = root._replace(limit=k, offset=None)
        max_limit = self.layout.limits.max_query_limit

        async def send_in_chunks(changes_by_index: dict[int, NodeChanges]) -> list[QueryResponse]:
            fields = node._asdict() | changes_by_index[0] | {"query": _wrap_query(node.query)}
            arguments = convert_to_arguments(fields)
            arguments.update(self.read_options, with_payload=with_payload)
            points: list[models.ScoredPoint] = []
            for offset in range(0, k, max_limit):
                limit = min(k - offset, max_limit)
                arguments |= {"limit": limit, "offset": offset}
                response = await self.client.query_points(self.collection, **arguments)
                points += response.points
                if len(response.points) < limit:
                    break
            return [QueryResponse(points=points)]

        [response] = await self.run_queries([node], send_in_chunks)
        return response


def _restrict_filter(user_filter: object, point_ids: list[models.ExtendedPointId]) -> models.Filter:
    """Return a filter for the points among `point_ids` that match `user_filter`."""
    converted_filter = convert_to_model(models.Filter, user_filter)
    has_id = models.HasIdCondition(has_id=point_ids)
    return models.Filter(must=[converted_filter, has_id] if converted_filter else [has_id])


def _wrap_query(query: object) -> models.NearestQuery | models.RecommendQuery:
    """Return `query` as a model, since the inner client does not accept a bare vector or id."""
    if isinstance(query, models.NearestQuery | models.RecommendQuery):
        return query
    return models.NearestQuery.model_validate({"nearest": query})
