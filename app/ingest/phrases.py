"""Telling free text from categories and codes, in any language."""

import pyarrow.compute as pc

from app.ingest.text import Values

FEW_LEVELS = 20
"""So few different phrases are learnt better as categories than word by word."""
_SENTENCE = 30
"""The characters from which a phrase is text even in a table too small to have many."""

_GAP = r"[\s\pZ,;|]"
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
_PHRASE = rf"[^\s\pZ]{_GAP}+[^\s\pZ]|{_UNSPACED}.+{_UNSPACED}"
_WORD = rf"[\pL\pM]{{3}}|{_UNSPACED}|\p{{Hangul}}"
_CODE = r"[-\w./:#@]*[\d@][-\w./:#@]*"


def is_free_text(distinct: Values, n_distinct: int, n_values: int) -> bool:
    """Judged from some of a column's different values.

    A phrase has several words, or several characters of a script without spaces. Parts with digits
    do not count, so neither `SW1A 1AA` nor `Order 1041` makes a column text.
    """
    words = pc.utf8_trim_whitespace(pc.replace_substring_regex(distinct, _CODE, ""))
    lengths = pc.utf8_length(words)
    in_words = pc.and_(
        pc.match_substring_regex(words, _WORD),
        pc.greater(pc.multiply(lengths, 3), pc.utf8_length(distinct)),
    )
    phrases = words.filter(pc.and_(in_words, pc.match_substring_regex(distinct, _PHRASE)))
    if 3 * len(phrases) < len(distinct) or len(phrases.unique()) < 2:
        return False
    are_sentences = pc.mean(lengths).as_py() >= _SENTENCE and 2 * n_distinct > n_values
    return n_distinct > FEW_LEVELS or are_sentences
