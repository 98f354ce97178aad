"""Users' bytes as text."""

import charset_normalizer

ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]  # those that Excel and Windows' editors save


def decode(content: bytes) -> str | None:
    readings = charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=9)
    best = min(readings, key=lambda reading: reading.encoding != "utf_8", default=None)
    return None if best is None or "\0" in str(best) else str(best).removeprefix("\ufeff")
