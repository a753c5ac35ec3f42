"""Normalizes and tokenizes text, for the keyword index and for its queries."""

import re
import unicodedata

# Diacritics that writers often omit, and characters that only select a glyph or stretch a word.
_IGNORED_RANGES = (
    range(0x0300, 0x0370),  # Latin, Greek and Cyrillic
    range(0x0591, 0x05C8),  # Hebrew points
    range(0x0640, 0x0641),  # Arabic tatweel
    range(0x064B, 0x0660),  # Arabic vowel marks
    range(0x0670, 0x0671),
    range(0x1AB0, 0x1B00),
    range(0x1DC0, 0x1E00),
    range(0x20D0, 0x2100),
    range(0xFE00, 0xFE10),  # variation selectors
    range(0xE0100, 0xE01F0),
)
_ZERO_WIDTH_SPACE = "\u200b"
# Unicode does not decompose a letter with a stroke or a hook, so its name gives the base letter.
_LATIN_LETTER_NAME = re.compile("LATIN SMALL (?:LETTER|LIGATURE) (?:DOTLESS )?([A-Z]|AE|OE)(?: WITH .*)?")
# Han, hiragana and katakana, which are written without spaces between words.
_UNSPACED_RUN = re.compile("[\u3005\u3041-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]+")


class _FoldingTable(dict[int, str]):
    """A `str.translate` table that is filled on demand."""

    def __missing__(self, code_point: int) -> str:
        character = chr(code_point)
        # A symbol separates words, even if it decomposes to letters, as the trademark sign does.
        if unicodedata.category(character)[0] in "LMN":
            character = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
        folded = self[code_point] = "".join(map(_fold_decomposed_character, character))
        return folded


def _fold_decomposed_character(character: str) -> str:
    category = unicodedata.category(character)
    if match := _LATIN_LETTER_NAME.fullmatch(unicodedata.name(character, "")):
        return match[1].lower()
    if category[0] in "LMN":
        return "" if any(ord(character) in ignored for ignored in _IGNORED_RANGES) else character
    if category == "Cf" and character != _ZERO_WIDTH_SPACE:
        return ""  # soft hyphens, joiners and direction marks occur inside words
    return "_" if character == "_" else " "


_FOLDING_TABLE = _FoldingTable()


def _split_into_bigrams(match: re.Match[str]) -> str:
    run = match[0]
    bigrams = (run[start : start + 2] for start in range(max(1, len(run) - 1)))
    return f" {' '.join(bigrams)} "


def normalize_text(text: str) -> str:
    """Return the tokens of `text`, separated by spaces, without case, diacritics or compatibility forms."""
    folded = unicodedata.normalize("NFC", text).translate(_FOLDING_TABLE)
    return _UNSPACED_RUN.sub(_split_into_bigrams, unicodedata.normalize("NFC", folded))
