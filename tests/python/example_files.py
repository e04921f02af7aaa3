"""tf.Examples and TFRecord files, byte by byte, without TensorFlow or the engine."""

import struct


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def sized(field, contents):
    return varint(field * 8 + 2) + varint(len(contents)) + contents


def feature(values, packed=True):
    """An empty list is one of integers, and None is a feature of no kind."""
    if values is None:
        return b""
    values = values if isinstance(values, list) else [values]
    if values and isinstance(values[0], str | bytes):
        return sized(1, b"".join(sized(1, v.encode() if isinstance(v, str) else v) for v in values))
    if values and isinstance(values[0], float):
        kind, tag, numbers = 2, b"\x0d", [struct.pack("<f", value) for value in values]
    else:
        kind, tag, numbers = 3, b"\x08", list(map(varint, values))
    return sized(kind, sized(1, b"".join(numbers)) if packed else b"".join(tag + n for n in numbers))


def example(features, feature_lists=None, packed=True):
    def entries(values):
        return b"".join(sized(1, sized(1, key.encode()) + sized(2, value)) for key, value in values.items())

    record = sized(1, entries({key: feature(values, packed) for key, values in features.items()}))
    if feature_lists:
        lists = {
            key: b"".join(sized(1, feature(s, packed)) for s in steps) for key, steps in feature_lists.items()
        }
        record += sized(2, entries(lists))
    return record


def _shift_byte(crc):
    for _ in range(8):
        crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc


_CRC_TABLE = list(map(_shift_byte, range(256)))


def _checksum(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _CRC_TABLE[(crc ^ byte) & 255] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def framed(record):
    size = struct.pack("<Q", len(record))
    return size + _checksum(size) + record + _checksum(record)


def write_tfrecord(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(map(framed, records)))
    return path
