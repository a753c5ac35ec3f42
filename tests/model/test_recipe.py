import pytest
from hypothesis import given
from hypothesis import strategies as st

from slimvec import InputError
from slimvec.model.recipe import METHODS, Recipe

SIZES = st.integers(1, 2048)
REDUCTIONS = st.sampled_from(METHODS).flatmap(
    lambda method: st.just(method) if method == "full" else SIZES.map(lambda size: f"{method}{size}")
)
ENCODING_SUFFIXES = st.one_of(
    st.sampled_from(["", ",f16", ",int8", ",q4", ",q2", ",q1"]),
    SIZES.map(lambda size: f",pq{size}"),
    SIZES.map(lambda size: f",bit{8 * size}"),
)


@given(REDUCTIONS, ENCODING_SUFFIXES)
def test_recipe_text_round_trips(reduction, encoding_suffix):
    assert str(Recipe.parse(reduction + encoding_suffix)) == reduction + encoding_suffix
    assert Recipe.parse(f" {reduction}{encoding_suffix} ".upper()) == Recipe.parse(
        reduction + encoding_suffix
    )


@given(st.one_of(st.text(), st.text("fulpcabit,q0123456789 ", max_size=14)))
def test_arbitrary_text_parses_or_raises_input_error(text):
    try:
        recipe = Recipe.parse(text)
    except InputError as error:
        assert "recipe" in str(error) or "expected" in str(error)
    else:
        assert Recipe.parse(str(recipe)) == recipe


@pytest.mark.parametrize(
    "text", ["", "pca", "pca0", "full256", "pca256,q3", "pca256,bit7", "pca99999999", 256]
)
def test_malformed_recipe_raises_input_error(text):
    with pytest.raises(InputError):
        Recipe.parse(text)


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("pca256", 1024),
        ("truncate256,f16", 512),
        ("balanced384,q2", 96),
        ("balanced512,bit1536", 192),
        ("full,int8", 768),
    ],
)
def test_code_bytes_match_encoding(text, size):
    assert Recipe.parse(text).code_bytes(768) == size
