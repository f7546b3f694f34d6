"""The spool's file format: a line of magic, then a trial's requests, each after its length and CRC-32."""

import mmap
import re
import struct
import zlib
from dataclasses import dataclass, field

MAGIC, HEADER = b"aratlive spool 1\n", struct.Struct("<II")
_CRC_POLYNOMIAL = 0xEDB88320
_MAX_RECORD_BYTES = 2**25
# Where a record may begin: a length within that limit, a CRC, and the tag of one of a request's fields.
_LIKELY_RECORD = re.compile(rb"(?=...[\x00\x01]....[\x0a\x12\x1a\x22])", re.DOTALL)

Bytes = bytes | mmap.mmap
Record = tuple[int, int] | bytes  # its data's offset and length in the file, or else the data


@dataclass
class Contents:
    records: list[Record] = field(default_factory=list)
    mended_bits: int = 0
    lost_bytes: int = 0  # beyond mending; an end that was merely cut off is not counted


def framed(data: bytes) -> bytes:
    return HEADER.pack(len(data), zlib.crc32(data)) + data


def _data(file: Bytes, offset: int, length: int) -> bytes | None:
    start = offset + HEADER.size
    return file[start : start + length] if 0 < length <= min(len(file) - start, _MAX_RECORD_BYTES) else None


def _whole_length(file: Bytes, offset: int) -> int:
    """Of the record at `offset`, or 0 if it is damaged."""
    length, checksum = HEADER.unpack_from(file, offset)
    data = _data(file, offset, length)
    return length if data and zlib.crc32(data) == checksum else 0


def _mended(file: Bytes, offset: int) -> bytes | None:
    """The record's data, if one flipped bit is all that is wrong. A CRC tells which bit that is."""
    length, checksum = HEADER.unpack_from(file, offset)
    for bit in range(32):
        if (data := _data(file, offset, length ^ 1 << bit)) and zlib.crc32(data) == checksum:
            return data
    if not (data := _data(file, offset, length)):
        return None
    difference = zlib.crc32(data) ^ checksum
    if difference.bit_count() == 1:  # the bit is in the CRC itself
        return data
    effect = 1
    for bit in reversed(range(8 * length)):
        effect = effect >> 1 ^ (_CRC_POLYNOMIAL if effect & 1 else 0)  # of flipping this bit, on the CRC
        if effect == difference:
            mended = bytearray(data)
            mended[bit // 8] ^= 1 << bit % 8
            return bytes(mended)
    return None


def read_contents(file: Bytes) -> Contents:
    """Reads on past any damage. The file is never changed."""
    contents, offset = Contents(), len(MAGIC)
    while offset + HEADER.size < len(file):
        if length := _whole_length(file, offset):
            contents.records.append((offset + HEADER.size, length))
            offset += HEADER.size + length
        elif data := _mended(file, offset):
            contents.records.append(data)
            contents.mended_bits += 1
            offset += HEADER.size + len(data)
        else:
            starts = (match.start() for match in _LIKELY_RECORD.finditer(file, offset + 1))
            resumed = next((start for start in starts if _whole_length(file, start)), len(file))
            length, _ = HEADER.unpack_from(file, offset)
            if resumed == len(file) and len(file) - offset - HEADER.size < length <= _MAX_RECORD_BYTES:
                break  # the writer was stopped in the middle of this record
            contents.lost_bytes += resumed - offset
            offset = resumed
    return contents
