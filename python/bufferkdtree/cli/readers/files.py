"""An input's bytes and text, from a file or a pipe, and what it says of its format."""

import bz2
import gzip
import io
import lzma
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from typing import IO, Any

from ..formats import format_by_content, format_by_suffix
from ..messages import InputError, reading

# The description of a journal's table can be long.
_HEAD_BYTES = 1 << 17
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_DESCRIBED_FILES = re.compile(rb"Byte-by-byte Description of file:(.*)", re.IGNORECASE)


class InputFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(path):
            # A pipe can be read only once.
            self.piped = None if path.is_file() or path.is_dir() else path.read_bytes()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self.path.open("rb") if self.piped is None else io.BytesIO(self.piped) as stream:
            start = stream.read(max(map(len, _DECOMPRESSORS)))
            stream.seek(0)
            found = [opener for mark, opener in _DECOMPRESSORS.items() if start.startswith(mark)]
            yield found[0](stream) if found else stream

    def text(self, encoding: str | None) -> str:
        try:
            with self.open() as stream, io.TextIOWrapper(stream, encoding or "utf-8-sig") as file:
                return file.read()
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise InputError(
                f"{self.path}: line {line} is not {error.encoding} text: pass --encoding, such as "
                "cp1252 or utf-16, or --format"
            ) from None

    def declared_format(self) -> str | None:
        if self.path.is_dir():
            return "parquet"
        with reading(self.path), self.open() as stream:
            kind = format_by_content(stream.read(_HEAD_BYTES)) or format_by_suffix(self.path)
            return kind or ("cds" if self.readme() else None)

    def readme(self) -> Path | None:
        """The ReadMe beside a table from CDS, if it describes this file."""
        readme = self.path.with_name("ReadMe")
        if not readme.is_file():
            return None
        patterns = b" ".join(_DESCRIBED_FILES.findall(readme.read_bytes())).replace(b",", b" ")
        name = bytes(Path(self.path.name.removesuffix(".gz")))
        return readme if any(fnmatch(name, pattern) for pattern in patterns.split()) else None
