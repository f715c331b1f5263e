"""MAVLink frames, and the fields in which MAVROS's router passes them (`mavros_msgs/Mavlink`)."""

import struct
from typing import Any

_VERSION_1 = 0xFE
_FRAMING_OK = 1
_HEADER = ("magic", "len", "incompat_flags", "compat_flags", "seq", "sysid", "compid")
_HEADER_BYTES = 10


def frame_of(message: Any) -> bytes:
    payload = struct.pack(f"<{len(message.payload64)}Q", *message.payload64)[: message.len]
    if message.magic == _VERSION_1:
        header = bytes([message.magic, message.len, message.seq, message.sysid, message.compid, message.msgid & 0xFF])
    else:
        header = bytes(getattr(message, name) for name in _HEADER) + (message.msgid & 0xFFFFFF).to_bytes(3, "little")
    return header + payload + message.checksum.to_bytes(2, "little") + bytes(message.signature)


def fields_of(frame: bytes) -> dict[str, Any]:
    """Of one unsigned MAVLink 2 frame."""
    payload = frame[_HEADER_BYTES:-2]
    words = -(-len(payload) // 8)
    return {
        **dict(zip(_HEADER, frame, strict=False)),
        "framing_status": _FRAMING_OK,
        "msgid": int.from_bytes(frame[len(_HEADER) : _HEADER_BYTES], "little"),
        "payload64": list(struct.unpack(f"<{words}Q", payload.ljust(8 * words, b"\0"))),
        "checksum": int.from_bytes(frame[-2:], "little"),
    }
