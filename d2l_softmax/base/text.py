"""Users' bytes as text."""

import re

from .errors import InputError, notify

WESTERN = "cp1252"
# Those that Excel and Windows' editors save in, by the language of the system.
LATIN = [WESTERN, "cp1250", "cp1254", "cp1257", "cp1258"]
OTHER_SCRIPTS = ["cp1251", "cp1253", "cp1255", "cp1256", "cp874"]
OTHER_SCRIPTS += ["gb18030", "big5hkscs", "cp932", "cp949"]
MOSTLY_LATIN = 0.65  # of the bytes. In East Asian words, up to half look like Latin letters
WESTERN_SYMBOLS = set("£€°²µ‘’“”–—…\xa0".encode(WESTERN))  # these alone show no language
# A cell or a word that is not ASCII. Among the ASCII, chardet would miss a few of them.
FOREIGN_WORD = re.compile(rb"(?<![^\s,;\"])[^\s,;\"\x80-\xff]*[\x80-\xff][^\s,;\"]*")
MOST_WORDS = 2000
# chardet's confidence is low on short text, so the best is judged by its lead over the next.
CLEAR_LEAD, LEAST_CONFIDENCE = 2, 0.01


def candidates(content: bytes) -> list[tuple[str, float]]:
    """The encodings that give different texts, the likeliest first, each with its confidence."""
    if content.isascii() and b"\0" not in content:
        return [("utf-8", 1)]
    import chardet

    if b"\0" in content[:1000]:
        wide = (chardet.detect(content[:10_000])["encoding"] or "").lower()
        return [(wide if wide.startswith("utf") else "utf-8", 1)]
    words = _foreign_words(content)
    if 2 * sum(_reading(word, "utf-8") is not None for word in words) >= len(words):
        return [("utf-8", 1)]  # any other word is damaged
    sample = b" ".join(words)
    if all(byte < 128 or byte in WESTERN_SYMBOLS for byte in sample):
        return [(WESTERN, 1)]
    latin_share = len(re.findall(rb"[A-Za-z]", sample)) / len(sample.replace(b" ", b""))
    pages, scored = LATIN + OTHER_SCRIPTS, sample
    if latin_share > MOSTLY_LATIN:  # chardet knows few words in capitals
        pages, scored = LATIN, sample.decode("latin-1").lower().encode("latin-1")
    found: dict[str | None, tuple[str, float]] = {}
    for guess in chardet.detect_all(scored, ignore_threshold=True, include_encodings=pages):
        encoding = guess["encoding"] or WESTERN
        text = _reading(sample, encoding)
        if text == _reading(sample, WESTERN):  # by far the commonest, so it wins a tie
            found.setdefault(text, (WESTERN, CLEAR_LEAD * guess["confidence"]))
        else:
            found.setdefault(text, (encoding.lower(), guess["confidence"]))
    found.pop(None, None)
    return sorted(found.values(), key=lambda candidate: -candidate[1]) or [("utf-8", 1)]


def certain_encoding(source: object, content: bytes, usual: str | None = None) -> str:
    """Refuse to guess between two readings. `usual` is that of an earlier file of this kind."""
    (best, confidence), *others = candidates(content)
    is_unicode = best.startswith("utf")
    if usual and not usual.startswith("utf") and _reading(content, usual) is not None:
        if not is_unicode or _reading(content, best) is None:
            return usual
    if is_unicode:
        return best
    words = _foreign_words(content)
    if others:  # show one that tells the two apart
        words = [w for w in words if _reading(w, best) != _reading(w, others[0][0])] or words
    word = max(words[:20], key=len)
    line = content.count(b"\n", 0, content.index(word)) + 1
    as_best = f"{word.decode(best, 'replace')[:30]!r} in {best}"
    if others and confidence < max(LEAST_CONFIDENCE, CLEAR_LEAD * others[0][1]):
        as_other = f"{word.decode(others[0][0], 'replace')[:30]!r} in {others[0][0]}"
        raise InputError(
            f"{source}, line {line}: not UTF-8, and it could be {as_best} or {as_other}; "
            "name the right one with --encoding (gbk, big5, cp1252, ...), or save it as UTF-8"
        )
    notify(f"{source} is not UTF-8. Line {line} has {as_best}; if that is wrong, give --encoding")
    return best


def decode(source: object, content: bytes, encoding: str) -> str:
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(encoding, "replace").count("\n") + 1
        raise InputError(
            f"{source}, line {line}: the byte {error.object[error.start]:#04x} is damaged, "
            f"or the file is not in {encoding}; mend it, or give --encoding"
        ) from error
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{source}, line {line}: a zero byte, so it is damaged or not text")
    return text.removeprefix("\ufeff")


def _foreign_words(content: bytes) -> list[bytes]:
    words: dict[bytes, None] = {}
    for count, match in enumerate(FOREIGN_WORD.finditer(content)):
        words[match[0]] = None
        if len(words) >= MOST_WORDS or count > 50 * MOST_WORDS:
            break
    return list(words)


def _reading(content: bytes, encoding: str) -> str | None:
    try:
        return content.decode(encoding)
    except UnicodeDecodeError:
        return None
