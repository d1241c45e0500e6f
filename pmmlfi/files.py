"""Reading whole files within a limit, and replacing them atomically. `-` is stdin or stdout."""

import io
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from pmmlfi.errors import DataError, UnsupportedError

FilePath: TypeAlias = str | os.PathLike[str]

GIB = 2**30
STANDARD_STREAM = "-"
_GZIP_MAGIC = b"\x1f\x8b"
# Gzipped content is kept on sight up to this size. More is measured first, so a bomb costs no memory.
_TRUSTED_BYTES = 2**27
_DESCRIPTOR = re.compile(r"/(?:dev|proc/(?P<process>\d+))/fd/(?P<number>\d+)")
_MOST_LINKS = 40


def read_bytes(source: FilePath | bytes | BinaryIO, name: str, limit: int) -> tuple[bytes, bool]:
    """The content of `source`, unzipped, and whether it was gzipped."""
    try:
        if isinstance(source, str | os.PathLike):
            content = _read_path(source, name, limit)
        elif isinstance(source, io.TextIOBase):
            raise DataError(f"{name}: is open as text. Open it with mode 'rb'.")
        else:
            content = source if isinstance(source, bytes) else source.read()
    except OSError as error:
        raise DataError(f"{name}: cannot be read: {error.strerror or error}.") from error
    if content.startswith(_GZIP_MAGIC):
        return _gunzip(content, name, limit), True
    check_size(len(content), name, limit)
    return content, False


def open_input(path: FilePath) -> AbstractContextManager[BinaryIO]:
    return nullcontext(sys.stdin.buffer) if path == STANDARD_STREAM else Path(path).open("rb")


def is_regular_file(path: FilePath) -> bool:
    """Whether it has a size and can be read twice, as a pipe cannot."""
    return path != STANDARD_STREAM and Path(path).is_file()


def is_folder(path: FilePath) -> bool:
    # Path.is_dir raises on a path that cannot be reached.
    return path != STANDARD_STREAM and os.path.isdir(path)  # noqa: PTH112


def _read_path(path: FilePath, name: str, limit: int) -> bytes:
    if is_regular_file(path):
        check_size(Path(path).stat().st_size, name, limit)
        return Path(path).read_bytes()
    with open_input(path) as stream, io.BytesIO() as content:  # a pipe has no size, and may never end
        while content.write(stream.read(2**20)):
            check_size(content.tell(), name, limit)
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
                check_size(stream.tell(), name, limit)
            size = stream.tell()
            stream.seek(0)
            return stream.read(size)
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"{name}: the gzip data is damaged or cut short: {error}.") from error


def check_size(size: int, name: str, limit: int) -> None:
    if size > limit:
        raise UnsupportedError(f"{name}: holds more than the limit of {limit / GIB:g} GiB, uncompressed.")


def write_atomically(path: FilePath, pieces: Iterable[bytes | memoryview]) -> None:
    with writing(path) as stream:
        stream.writelines(pieces)


@contextmanager
def writing(path: FilePath) -> Iterator[BinaryIO]:
    """A stream to a file that is whole, old or new, whatever stops the process."""
    try:
        with _open_output(path) as stream:
            yield stream
            stream.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DataError(f"{path}: cannot be written: {error.strerror or error}.") from error


def _open_output(path: FilePath) -> AbstractContextManager[BinaryIO]:
    if path == STANDARD_STREAM:
        sys.stdout.flush()
        return nullcontext(sys.stdout.buffer)
    target = Path(path)
    if (descriptor := _descriptor_of(target)) is not None:  # opening it anew would empty a `>> log`
        return os.fdopen(os.dup(descriptor), "wb")
    if target.exists() and not target.is_file():  # a device or a pipe cannot be replaced
        return target.open("wb")
    return _replacing(Path(os.path.realpath(target)))


def _descriptor_of(path: Path) -> int | None:
    """The open file that a path such as /dev/stdout stands for."""
    for _ in range(_MOST_LINKS):
        if match := _DESCRIPTOR.fullmatch(f"{os.path.realpath(path.parent)}/{path.name}"):
            return int(match["number"]) if match["process"] in (None, str(os.getpid())) else None
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


@contextmanager
def _replacing(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".pmmlfi-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                _take_permissions(draft, target)
            yield stream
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
