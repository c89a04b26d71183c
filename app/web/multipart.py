"""The file in a multipart form, piece by piece.

Starlette's form parser would first spool it into the system's temporary folder, which is neither
private nor sure to be large enough.
"""

from python_multipart import MultipartParser
from python_multipart.multipart import parse_options_header

from app.errors import Invalid

FILE_FIELD = "file"


class Form:
    """Picks the file's bytes out of a multipart stream."""

    def __init__(self, boundary: bytes) -> None:
        if not boundary:
            raise Invalid("The Content-Type 'multipart/form-data' lacks its 'boundary'.")
        self._header_name = bytearray()
        self._header_value = bytearray()
        self._disposition: dict[bytes, bytes] = {}
        self._pieces: list[bytes] = []
        self._n_parts = 0
        self._complete = False
        self._parser = MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, a, b: self._header_name.extend(data[a:b]),
                "on_header_value": lambda data, a, b: self._header_value.extend(data[a:b]),
                "on_header_end": self._end_header,
                "on_headers_finished": self._begin_part,
                "on_part_data": lambda data, a, b: self._pieces.append(data[a:b]),
                "on_end": self._end,
            },
        )

    def feed(self, chunk: bytes) -> bytes:
        self._pieces.clear()
        self._parser.write(chunk)
        return b"".join(self._pieces)

    def finish(self) -> str | None:
        """The file's name, if the form gave one."""
        if not self._n_parts:
            raise Invalid(f"The form is empty. Send the table as its field '{FILE_FIELD}'.")
        if not self._complete:
            raise Invalid("The multipart body ends before its closing boundary. Send it again.")
        return self._disposition.get(b"filename", b"").decode(errors="replace") or None

    def _end_header(self) -> None:
        if self._header_name.lower() == b"content-disposition":
            self._disposition = parse_options_header(bytes(self._header_value))[1]
        self._header_name.clear()
        self._header_value.clear()

    def _begin_part(self) -> None:
        self._n_parts += 1
        name = self._disposition.get(b"name", b"").decode(errors="replace")
        if name != FILE_FIELD or self._n_parts > 1:
            raise Invalid(
                f"The form has a stray field {name[:60]!r}. Send one table, as the field "
                f"'{FILE_FIELD}', and put any options in the query."
            )

    def _end(self) -> None:
        self._complete = True
