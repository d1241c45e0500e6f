"""The bytes of a table's file, unpacked, to be read as often as needed."""

import io
import lzma
import os
import re
import weakref
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import BadZipFile, ZipFile

from pmmlfi.errors import DataError, listing
from pmmlfi.files import GIB, STANDARD_STREAM, FilePath, check_size, is_regular_file, open_input

# For what must be held whole, or copied to a temporary file.
MAX_BYTES = 4 * GIB
_KEPT_BYTES = 2**23  # in memory; more stays on disk
_PIECE = 2**20
_PACKING = re.compile(rb"(?P<gzip>\x1f\x8b)|(?P<bz2>BZh\d(?:1AY&SY|\x17rE8P))|(?P<lzma>\xfd7zXZ)")
_ZIP = b"PK\x03\x04"
# RuntimeError is what zipfile raises for a password or an unknown method.
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, BadZipFile, RuntimeError, UnicodeError)


class Content:
    """A file or a pipe, which may be packed with gzip, bz2, xz or zip."""

    def __init__(self, path: FilePath) -> None:
        self.name = "stdin" if path == STANDARD_STREAM else str(path)
        self._packing = self._member = ""
        self._stored: bytes | Path = b""
        with self._explained():
            if is_regular_file(path) and Path(path).stat().st_size > _KEPT_BYTES:
                self._stored = Path(os.path.realpath(path))
            else:
                with open_input(path) as stream:
                    self._store(stream)
            start = self.start()
            if packing := _PACKING.match(start):
                self._packing = str(packing.lastgroup)
            elif start.startswith(_ZIP):
                self._find_member()

    @property
    def suffix(self) -> str:
        """Of the file's name, once unpacked."""
        return Path(re.sub(r"\.(gz|bz2|xz)$", "", (self._member or self.name).lower())).suffix

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self._explained(), ExitStack() as stack:
            stored = self._stored
            stream: IO[bytes] = io.BytesIO(stored) if isinstance(stored, bytes) else stored.open("rb")
            stack.enter_context(stream)
            if self._member:
                stream = stack.enter_context(ZipFile(stream).open(self._member))
            elif self._packing:
                stream = stack.enter_context(import_module(self._packing).open(stream))
            yield stream

    def start(self) -> bytes:
        """Enough to tell the format by."""
        with self.open() as stream:
            return stream.read(2**12)

    def seekable(self) -> bytes | Path:
        """The unpacked content or its file, for a format that is not read from front to back."""
        if self._packing or self._member:
            with self.open() as stream:
                self._store(stream)
            self._packing = self._member = ""
        return self._stored

    def check_size(self, limit: int) -> None:
        """Measure packed content, so that a bomb is refused before it is held."""
        if self._packing or self._member:
            with self.open() as stream:
                while stream.read(_PIECE):
                    check_size(stream.tell(), self.name, limit)

    def _store(self, stream: IO[bytes]) -> None:
        content = stream.read(_KEPT_BYTES + 1)
        if len(content) <= _KEPT_BYTES:
            self._stored = content
            return
        from tempfile import NamedTemporaryFile

        with NamedTemporaryFile(prefix="pmmlfi-", delete=False) as copy:
            weakref.finalize(self, Path(copy.name).unlink, missing_ok=True)  # at exit, if not before
            while copy.write(content):
                check_size(copy.tell(), self.name, MAX_BYTES)
                content = stream.read(_PIECE)
        self._stored = Path(copy.name)

    def _find_member(self) -> None:
        try:
            with self.open() as stream:
                parts = [each.filename for each in ZipFile(stream).infolist() if not each.is_dir()]
        except DataError as error:
            raise DataError(f"{self.name}: is not a whole .xlsx workbook or .zip file.") from error
        if "[Content_Types].xml" in parts:  # a workbook
            return
        files = [part for part in parts if not PurePosixPath(part).name.startswith((".", "_"))]
        if len(files) != 1:
            raise DataError(
                f"{self.name}: holds {listing(files) or 'no file'}, where one table is needed. Unpack it."
            )
        self._member = files[0]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, *_DAMAGE) as error:
            if isinstance(error, OSError) and error.strerror:
                raise DataError(f"{self.name}: cannot be read: {error.strerror}.") from error
            packing = {"lzma": "xz", "": "zip"}.get(self._packing, self._packing)
            raise DataError(f"{self.name}: the {packing} data is damaged or cut short: {error}.") from error
