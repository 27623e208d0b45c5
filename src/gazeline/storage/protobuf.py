"""Read a field of a Protocol Buffers message, without the library that defines the message."""

from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet


def field_values(message: bytes, number: int) -> list[Any]:
    """Return each value of the field with this number: bytes for text or a message, else an int."""
    fields = UnknownFieldSet(Empty.FromString(message))
    return [each.data for each in fields if each.field_number == number]
