"""The keyword index and its tokenizer."""

import unicodedata

import pytest

import slimvec
from slimvec.contract.fixtures import DIMENSION, create_embeddings


@pytest.mark.parametrize(
    "spellings",
    [
        ["İstanbul", "istanbul", "ISTANBUL"],
        ["Diyarbakır", "DİYARBAKIR"],  # noqa: RUF001
        ["résumé", unicodedata.normalize("NFD", "résumé"), "RESUME"],
        ["Việt", unicodedata.normalize("NFD", "Việt"), "viet"],
        ["Łódź", "lodz"],
        ["Tromsø", "TROMSO"],
        ["Đà", "da"],
        ["cœur", "coeur"],
        ["東京", "東京タワー", "新東京2020"],
        ["Straße", "STRASSE"],
        ["Οδός", "ΟΔΟΣ"],
        ["ﬁnance", "finance", "ＦＩＮＡＮＣＥ"],  # noqa: RUF001
        ["한국어", unicodedata.normalize("NFD", "한국어")],
        ["ガイド", unicodedata.normalize("NFD", "ガイド"), "ｶﾞｲﾄﾞ"],
        ["हिन्दी"],
        ["مُحَمَّد", "محمد"],
        ["co\u00adoperate", "cooperate"],
        ["Acme™", "acme", "acme🦊"],
        ["max_bytes", "MAX_BYTES"],
    ],
    ids=lambda spellings: ascii(spellings[0]),
)
def test_keyword_search_finds_every_spelling(spellings):
    texts = [*(f"in {spelling}, too" for spelling in spellings), "हिमालय", "other"]
    ids = range(len(spellings))
    with slimvec.open(":memory:", dim=DIMENSION, text_field="body") as collection:
        collection.upsert(
            range(len(texts)), create_embeddings(len(texts)), [{"body": text} for text in texts]
        )
        search_text = collection.adapter._searcher.search_text
        for spelling in spellings:
            assert {hit.id for hit in search_text(spelling, 10, None)} == set(ids)
        collection.delete(ids)
        assert search_text(spellings[0], 10, None) == []


def test_hybrid_search_treats_fts_operators_as_text(tmp_path):
    vectors = create_embeddings(300)
    with slimvec.open(tmp_path, dim=DIMENSION) as collection:
        collection.upsert(
            range(300), vectors, [{"body": f"part XK{i} of the engines", "n": i} for i in range(300)]
        )
    with slimvec.open(tmp_path, text_field="body") as collection:
        assert {hit.id for hit in collection.search(vectors[0], 2, text="xk217")} == {0, 217}
        for text in ['"xk217', "xk217 AND NOT*", "body: (xk217) NEAR/2 -^", "xk217\0'; --"]:
            assert 217 in {hit.id for hit in collection.search(vectors[0], 2, text=text)}
        assert [hit.id for hit in collection.search(vectors[0], 1, text="")] == [0]
        assert {
            hit.id for hit in collection.search(vectors[0], text="xk217 engine", where={"n": [1, 2]})
        } == {1, 2}
        collection.upsert([217], vectors[217:218], [{"body": "renamed"}])
        assert 217 not in {hit.id for hit in collection.search(vectors[0], 2, text="xk217")}
        assert [hits[0].id for hits in collection.search_batch(vectors[:2], 1, text=["xk0", "xk1"])] == [0, 1]
