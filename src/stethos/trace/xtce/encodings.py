"""Raw values from the bits of packets, by XTCE's data encodings, and the checks on those bits."""

import binascii
import math
import zlib
from functools import partial
from typing import NamedTuple

import numpy as np

from stethos.trace.records import gather, numbers_at
from stethos.trace.trace import Samples
from stethos.trace.xtce.elements import Element, Unsupported, chosen, is_set, whole

_USUAL_BIT_ORDER = "mostSignificantBitFirst"
_MIRRORED_BYTES = np.array([int(f"{byte:08b}"[::-1], 2) for byte in range(256)], np.uint8)
_CODECS = {name: name for name in ("US-ASCII", "ISO-8859-1", "Windows-1252", "UTF-8")}
_CODECS |= {f"UTF-{n}{end}": f"UTF-{n}{end or 'BE'}" for n in (16, 32) for end in ("", "LE", "BE")}


class Bits(NamedTuple):
    """A field of `size` bits, which lies `position` bits after each of these offsets."""

    data: Samples
    starts: Samples
    position: int
    size: int

    def as_words(self) -> Samples:
        offsets, shift = self.starts + self.position // 8, self.position % 8
        words = numbers_at(self.data, offsets, ">u8") << shift
        if shift + self.size > 64:
            words |= self.data[offsets + 8] >> (8 - shift)
        return words >> (64 - self.size)

    def as_bytes(self) -> Samples:
        rows = gather(self.data, self.starts + self.position // 8, math.ceil(self.size / 8) + 1)
        rows = rows[:, :-1] << self.position % 8 | rows[:, 1:] >> (8 - self.position % 8)
        rows[:, -1:] &= 0xFF << -self.size % 8 & 0xFF
        return rows


def raw_values(encoding: Element, bits: Bits) -> Samples:
    """Numbers or text, with NaN for bits that stand for none. Binary data is hexadecimal text."""
    for algorithm in encoding.iterfind("FromBinaryTransformAlgorithm"):
        raise Unsupported(algorithm)
    if encoding.tag in ("StringDataEncoding", "BinaryDataEncoding"):
        read = partial(_text, encoding) if encoding.tag == "StringDataEncoding" else bytes.hex
        return np.array([read(bytes(row)) for row in _in_order(encoding, bits)], object)
    words, size = _words(encoding, bits), bits.size
    is_float = encoding.tag == "FloatDataEncoding"
    name = encoding.get("encoding", "IEEE754" if is_float else "unsigned")
    match name.replace("Compliment", "Complement"):
        case "unsigned":
            return words.astype(np.float64)
        case "twosComplement" | "signed":
            return _signed(words, size).astype(np.float64)
        case "onesComplement":
            return (_signed(words, size) + (words >> size - 1 > 0)).astype(np.float64)
        case "signMagnitude":
            magnitudes = (words & (1 << size - 1) - 1).astype(np.float64)
            return np.where(words >> size - 1, 0 - magnitudes, magnitudes)
        case "BCD" | "packedBCD":
            digit_bits = 8 if name == "BCD" else 4
            shifts = np.arange(0, size, digit_bits, dtype=np.uint64)
            digits = words[:, None] >> shifts & (1 << digit_bits) - 1
            return np.where((digits > 9).any(1), np.nan, digits @ 10.0 ** np.arange(len(shifts)))
        case "IEEE754" | "IEEE754_1985" if size in (16, 32, 64):
            return words.astype(f"u{size // 8}").view(f"f{size // 8}").astype(np.float64)
        case "MILSTD_1750A" if size == 32:
            return np.asarray(_signed(words >> 8, 24) * 2.0 ** (_signed(words, 8) - 23))
    raise Unsupported(encoding, f"is {name} in {size} bits, which is not supported")


def _words(encoding: Element, bits: Bits) -> Samples:
    if not 0 < bits.size <= 64:
        raise Unsupported(encoding, f"has {bits.size} bits")
    order = _significances(encoding, math.ceil(bits.size / 8))
    if order is None and encoding.get("bitOrder", _USUAL_BIT_ORDER) == _USUAL_BIT_ORDER:
        return bits.as_words()
    if bits.size % 8 or bits.position % 8:  # ground systems number such bits in different ways
        raise Unsupported(encoding, "orders the bytes or bits of a field that is not whole bytes")
    rows = np.pad(_in_order(encoding, bits), [(0, 0), (8 - bits.size // 8, 0)])
    return np.ascontiguousarray(rows).view(">u8").ravel().astype(np.uint64)


def _significances(encoding: Element, count: int) -> list[int] | None:
    """That of each byte as it comes, unless the most significant is first."""
    order = encoding.get("byteOrder", "mostSignificantByteFirst").strip()
    listed = [byte.get("byteSignificance", "") for byte in encoding.iterfind("ByteOrderList/Byte")]
    if not listed and order.endswith("SignificantByteFirst"):
        return chosen(
            encoding, order.partition("S")[0], {"most": None, "least": list(range(count))}
        )
    listed = [text.strip() for text in listed or order.split(",")]
    if sorted(listed) != sorted(map(str, range(count))):
        raise Unsupported(encoding, f"has a byte order that is not one of {count} bytes")
    significances = list(map(int, listed))
    return None if significances == sorted(significances, reverse=True) else significances


def _in_order(encoding: Element, bits: Bits) -> Samples:
    rows = bits.as_bytes()
    order = _significances(encoding, rows.shape[1])
    if order and encoding.tag == "StringDataEncoding":
        raise Unsupported(encoding, "orders the bytes of a text")
    rows = rows[:, np.argsort(order)[::-1]] if order else rows
    by_order = {_USUAL_BIT_ORDER: rows, "leastSignificantBitFirst": _MIRRORED_BYTES[rows]}
    return chosen(encoding, encoding.get("bitOrder", _USUAL_BIT_ORDER), by_order)


def _signed(words: Samples, size: int) -> Samples:
    return (words << (64 - size)).view(np.int64) >> (64 - size)


def tag_bytes(encoding: Element) -> int:
    """How many bytes state a string's length before it."""
    if (tag := encoding.find("*/LeadingSize")) is None:
        return 0
    size = whole(tag, "sizeInBitsOfSizeTag", 16)
    return chosen(tag, str(size), {"8": 1, "16": 2, "24": 3, "32": 4})


def text_end(encoding: Element, content: bytes) -> tuple[int, int]:
    """Where a string's text ends, and where the string does. Past `content` if it lacks its end."""
    if size := tag_bytes(encoding):
        end = size + int.from_bytes(content[:size], "big")
        return end, end
    if (terminator := encoding.find("*/TerminationChar")) is None:
        return len(content), len(content)
    mark = _hexadecimal(terminator)
    ends = (at for at in range(0, len(content), len(mark)) if content.startswith(mark, at))
    end = next(ends, len(content))
    return end, end + len(mark)


def _text(encoding: Element, content: bytes) -> str | float:
    codec = chosen(encoding, encoding.get("encoding", "UTF-8"), _CODECS)
    end, _ = text_end(encoding, content)
    try:
        return content[tag_bytes(encoding) : end].decode(codec) if end <= len(content) else math.nan
    except UnicodeDecodeError:
        return math.nan


def _hexadecimal(element: Element) -> bytes:
    try:
        return bytes.fromhex(element.text or "") or b"\0"
    except ValueError:
        raise Unsupported(element, "is not hexadecimal") from None


def passes_check(check: Element, bits: Bits) -> Samples:
    """Whether the CRC at this bit of each packet is that of the bytes before it."""
    data, starts, at, size = bits
    first = whole(check, "bitsFromReference", 0)
    if whole(check, "width", size) != size or first % 8 or at % 8 or first >= at:
        raise Unsupported(check, "does not cover whole bytes before it")
    stated = _words(check.getparent().getparent(), bits)
    rows = gather(data, starts + first // 8, (at - first) // 8)
    polynomial, initial, final = (
        0 if (part := check.find(tag)) is None else int.from_bytes(_hexadecimal(part))
        for tag in ("Polynomial", "InitRemainder", "FinalXOR")
    )
    match polynomial, size, is_set(check, "reflectData"), is_set(check, "reflectRemainder"):
        case 0x1021, 16, False, False if max(initial, final) < 2**16:  # that of CCSDS
            sums = [binascii.crc_hqx(row.data, initial) ^ final for row in rows]
        case 0x04C11DB7, 32, True, True if initial == final == 2**32 - 1:
            sums = [zlib.crc32(row.data) for row in rows]
        case _:
            raise Unsupported(check)
    return np.asarray(stated == sums)
