"""Reading whole files within a limit, and replacing them atomically."""

import io
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from pmmlfi.errors import DataError, UnsupportedError

FilePath: TypeAlias = str | os.PathLike[str]

GIB = 2**30
_GZIP_MAGIC = b"\x1f\x8b"
# Gzipped content is kept on sight up to this size. More is measured first, so a bomb costs no memory.
_TRUSTED_BYTES = 2**27


def read_bytes(source: FilePath | bytes | BinaryIO, name: str, limit: int) -> tuple[bytes, bool]:
    """The content of `source`, unzipped, and whether it was gzipped."""
    try:
        if isinstance(source, str | os.PathLike):
            content = _read_path(Path(source), name, limit)
        elif isinstance(source, io.TextIOBase):
            raise DataError(f"{name}: is open as text. Open it with mode 'rb'.")
        else:
            content = source if isinstance(source, bytes) else source.read()
    except OSError as error:
        raise DataError(f"{name}: cannot be read: {error.strerror or error}.") from error
    if content.startswith(_GZIP_MAGIC):
        return _gunzip(content, name, limit), True
    _check_size(len(content), name, limit)
    return content, False


def _read_path(path: Path, name: str, limit: int) -> bytes:
    if path.is_file():
        _check_size(path.stat().st_size, name, limit)
        return path.read_bytes()
    with path.open("rb") as stream, io.BytesIO() as content:  # a pipe has no size, and may never end
        while content.write(stream.read(2**20)):
            _check_size(content.tell(), name, limit)
        return content.getvalue()


def _gunzip(packed: bytes, name: str, limit: int) -> bytes:
    import gzip
    import zlib

    try:
        with gzip.open(io.BytesIO(packed)) as stream:
            content = stream.read(_TRUSTED_BYTES)
            if len(content) < _TRUSTED_BYTES:
                return content
            while stream.read(2**20):
                _check_size(stream.tell(), name, limit)
            size = stream.tell()
            stream.seek(0)
            return stream.read(size)
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"{name}: the gzip data is damaged or cut short: {error}.") from error


def _check_size(size: int, name: str, limit: int) -> None:
    if size > limit:
        raise UnsupportedError(f"{name}: holds more than the limit of {limit / GIB:g} GiB, uncompressed.")


def write_atomically(path: FilePath, pieces: Iterable[bytes | memoryview]) -> None:
    """Write a file so that it is whole, old or new, whatever stops the process."""
    target = Path(path)
    try:
        if target.exists() and not target.is_file():  # a device or a pipe cannot be replaced
            with target.open("wb") as stream:
                stream.writelines(pieces)
        else:
            _replace(Path(os.path.realpath(target)), pieces)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DataError(f"{path}: cannot be written: {error.strerror}.") from error


def _replace(target: Path, pieces: Iterable[bytes | memoryview]) -> None:
    draft = target.with_name(f".pmmlfi-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                _take_permissions(draft, target)
            stream.writelines(pieces)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _take_permissions(draft: Path, target: Path) -> None:
    os.close(os.open(target, os.O_WRONLY))  # renaming would overwrite even a write-protected file
    old = target.stat()
    if hasattr(os, "chown"):
        with suppress(PermissionError):  # anyone may set a group of their own, but only root an owner
            os.chown(draft, -1, old.st_gid)
            os.chown(draft, old.st_uid, -1)
    draft.chmod(stat.S_IMODE(old.st_mode))
