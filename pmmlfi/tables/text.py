"""A file's bytes as UTF-8, a piece at a time."""

import codecs
import math
from collections.abc import Iterator

from pmmlfi.errors import DataError
from pmmlfi.tables.content import Content

_PIECE = 2**18
_USUAL_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # the first that fits is taken
_ASK = "Name its encoding with `encoding=`."


class Text:
    """Unless an encoding is given, the first piece that is not ASCII decides it."""

    def __init__(self, content: Content, encoding: str | None = None) -> None:
        self.content = content
        self.name = content.name
        self._encoding = encoding
        self.is_guessed = False

    def pieces(self) -> Iterator[bytes]:
        decoder = codecs.getincrementaldecoder(self._encoding)() if self._encoding else None
        is_start = True
        with self.content.open() as stream:
            while piece := stream.read(_PIECE) + stream.readline(_PIECE):
                if decoder is None and not piece.isascii():
                    decoder = codecs.getincrementaldecoder(self._detect(piece))()
                if decoder is not None:
                    piece = self._decode(decoder, piece)
                if b"\0" in piece:
                    raise self._binary()
                yield piece.removeprefix(codecs.BOM_UTF8) if is_start else piece
                is_start = False
        if decoder is not None:
            self._decode(decoder, b"")

    def _decode(self, decoder: codecs.IncrementalDecoder, piece: bytes) -> bytes:
        try:
            return decoder.decode(piece, final=not piece).encode()
        except UnicodeDecodeError as error:
            before = error.object[: error.start].rpartition(b"\n")[2][-30:].decode("ascii", "ignore")
            raise DataError(
                f"{self.name}: the bytes after {before!r} are not text in "
                f"{self._encoding or error.encoding}. {_ASK}"
            ) from error
        except UnicodeError as error:
            raise DataError(f"{self.name}: is not text in {self._encoding}: {error}.") from error

    def _detect(self, piece: bytes) -> str:
        from charset_normalizer import from_bytes

        end = piece.rfind(b"\n")
        # An even number of bytes up to a line's end holds whole characters, in UTF-16 too.
        sample = piece[: end + end % 2] if len(piece) >= _PIECE and end > 0 else piece
        matches = from_bytes(sample, cp_isolation=_USUAL_ENCODINGS, threshold=math.inf)
        if not matches:
            if b"\0" in piece:
                raise self._binary()
            raise DataError(f"{self.name}: is not text in UTF-8, UTF-16 or Windows-1252. {_ASK}")
        encoding = min((match.encoding for match in matches), key=_USUAL_ENCODINGS.index)
        self.is_guessed = encoding == "cp1252"
        return encoding

    def _binary(self) -> DataError:
        return DataError(
            f"{self.name}: is not a table: it holds binary data (a NUL byte). Save it as CSV, .xlsx or "
            "Parquet, or if it is text, name its encoding with `encoding=`."
        )
