"""Read a file's bytes, which may be compressed."""

import bz2
import gzip
import io
import lzma
import zipfile
from pathlib import Path
from typing import IO

from ...base.errors import InputError, listed
from ...base.report import Json
from .. import rows

READ_AT_ONCE = 2**24  # bytes


def content(path: Path) -> bytes:
    rows.check_size(path, path.stat().st_size)
    openers: Json = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _only_member}
    opener = openers.get(path.suffix.lower())
    if opener is None:
        return path.read_bytes()
    try:
        with opener(path) as file, io.BytesIO() as unpacked:
            while unpacked.write(file.read(min(READ_AT_ONCE, rows.MAX_BYTES))):
                rows.check_size(path, unpacked.tell())
            return unpacked.getvalue()
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each unpacker has its own kinds
        raise InputError(f"{path}: cut off, or not a {path.suffix} file ({error})") from error


def _only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(names) != 1:
            raise InputError(f"{path}: holds {listed(names) or 'nothing'}; unpack it and name one")
        rows.check_size(path, archive.getinfo(names[0]).file_size)
        return archive.open(names[0])
