"""Seeded damage to valid files: to their bytes, and to what their containers hold, so that it gets past checksums."""

import cmath
import io
import json
import re
import sqlite3
import struct
import zipfile
from contextlib import closing, suppress

import numpy as np

GROWTH_BYTES = 200_000  # the most that one repetition adds
BOMB_BYTES = 400_000_000
NUMBERS = [0, -1, 1, 0.5, 90, -180, 255, 999_999, 2**31, 2**40 - 1, 2**63 - 1, -(2**63), 10**30, 1e-320, 1e18, 1e308]
NUMBERS += [-1e308, float("nan"), float("inf"), float("-inf")]
VALUES = [*NUMBERS, None, True, "", "x", "x" * 5000, "\0", "\ud800", [], [[]], [1], [1, 2, 3, 4], [[1, 2]], {}, {"": 1}]
PIECES = [b'"', b",", b";", b"\n", b"\r", b"\0", b"-", b".", b":", b" ", b"\t", b"(", b"[", b"<a>", b"\xff\xfe", b"\\"]
PIECES += [b"9" * 5000, b"\xd9\xa3", b"\xc2\xb2"]
EXTREMES = [bytes(8), b"\xff" * 8, b"\xff\xff\xff\x7f", b"\0\0\0\x80", b"\xff\xff", b"\0\0\xc0\x7f", b"\0\0\x80\x7f"]
EXTREMES += [struct.pack("<d", number) for number in (1e-300, 1e9, 1e308, float("nan"), float("inf"))]
NESTS = [(b"[", b"]"), (b'{"a":', b"}"), (b"<Folder>", b"</Folder>"), (b"GEOMETRYCOLLECTION (", b")")]
NUMBER = re.compile(rb"-?\d+(\.\d+)?")


def mutated(data, rng):
    """Changed in one to three ways."""
    for _ in range(rng.choice([1, 1, 2, 3])):
        inner = _inner_mutation(data)
        change = inner if inner and rng.random() < 0.75 else rng.choice(_OF_BYTES)
        data = change(data, rng)
    return data


def bomb(data, rng):
    """One member of a zip archive, lengthened by what packs to almost nothing."""
    members = _members(data)
    chosen = max(members, key=lambda name: len(members[name]))
    head, block, tail = _swelling(chosen, members.pop(chosen), rng)
    packed = io.BytesIO(_zipped(members))
    with (
        zipfile.ZipFile(packed, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(chosen, "w") as file,
    ):
        file.write(head)
        for _ in range(BOMB_BYTES // len(block)):
            file.write(block)
        file.write(tail)
    return packed.getvalue()


def _swelling(name, content, rng):
    if name.endswith(".npy"):
        return _array_header("|b1", (BOMB_BYTES,)), bytes(10**6), b""
    at = content.rindex(b"</", 0, content.rindex(b"</"))
    return content[:at], rng.choice([b"<a/>", b"    "]) * 250_000, content[at:]


def _inner_mutation(data):
    if data.startswith(b"SQLite format 3"):
        return _in_database
    if data.startswith(b"PK"):
        return _in_archive
    if data.startswith(b"\x93NUMPY"):
        return _in_array
    return _in_json if data.startswith(b"{") else None


def _place(data, rng):
    """Often in the header, where a byte means the most."""
    return rng.randint(0, min(len(data), rng.choice([300, len(data), len(data)])))


def _flip(data, rng):
    changed = bytearray(data or b"\0")
    for _ in range(rng.choice([1, 1, 8])):
        changed[_place(changed, rng) - 1] ^= 1 << rng.randrange(8)
    return bytes(changed)


def _cut(data, rng):
    at = _place(data, rng)
    return data[:at] + data[at + rng.choice([1, 30, 1000, len(data)]) :]


def _repeat(data, rng):
    at = _place(data, rng)
    block = rng.choice([data[at : at + rng.choice([1, 7, 60, 900])], rng.choice(PIECES)]) or b" "
    return data[:at] + block * rng.choice([1, 20, GROWTH_BYTES // len(block)]) + data[at:]


def _replace(data, rng):
    at = _place(data, rng)
    return data.replace(data[at : at + 2] or b",", rng.choice(PIECES[:-3]), rng.choice([1, -1]))


def _overwrite(data, rng):
    at = _place(data, rng)
    extreme = rng.choice(EXTREMES)
    return data[:at] + extreme + data[at + len(extreme) :]


def _renumber(data, rng):
    """One number, or that one wherever it stands."""
    found = NUMBER.search(data, _place(data, rng))
    if not found:
        return _overwrite(data, rng)
    number = str(rng.choice(NUMBERS)).encode()
    if rng.random() < 0.3 and len(found[0]) > 1:
        return data.replace(found[0], number)
    return data[: found.start()] + number + data[found.end() :]


def _nest(data, rng):
    opening, closing = rng.choice(NESTS)
    depth = rng.choice([50, 2000, 20_000])
    at = rng.choice([0, data.find(opening[:1], _place(data, rng))])
    return data[:at] + opening * depth + rng.choice([data[at:] + closing * depth, closing * depth + data[at:]])


_OF_BYTES = [_flip, _cut, _repeat, _replace, _overwrite, _renumber, _renumber, _nest]


def _in_json(data, rng):
    try:
        tree = json.loads(data)
        return json.dumps(_changed(tree, rng)).encode()
    except (ValueError, RecursionError):  # an earlier change broke it
        return data


def _changed(node, rng):
    """With one value replaced, removed or repeated. Text is changed as a file is, since it may hold WKT or JSON."""
    if isinstance(node, dict | list) and node and rng.random() < 0.93:
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if rng.random() < 0.06:
            del node[key]
        else:
            node[key] = _changed(node[key], rng)
        return node
    if isinstance(node, list) and rng.random() < 0.5:
        return node * rng.choice([2, GROWTH_BYTES // len(json.dumps(node))])
    if isinstance(node, str) and node.startswith("POLYGON") and rng.random() < 0.5:
        return _odd_shape(rng)
    if isinstance(node, str) and rng.random() < 0.7:
        return mutated(node.encode(errors="replace"), rng).decode(errors="replace")
    return rng.choice(NUMBERS if isinstance(node, int | float) and rng.random() < 0.7 else VALUES)


def _odd_shape(rng):
    """As WKT: a scribble, a star, or what is no region."""
    count = rng.choice([5, 100, 3000])
    scribble = [complex(rng.uniform(0, 400), rng.uniform(0, 300)) for _ in range(count)]
    star = [200 + 150j + cmath.rect(rng.uniform(1, 150), 2 * cmath.pi * k / count) for k in range(count)]
    rings = [", ".join(f"{at.real:.2f} {at.imag:.2f}" for at in [*ring, ring[0]]) for ring in (scribble, star)]
    others = ["CURVEPOLYGON EMPTY", "POINT (1 1)", "MULTIPOLYGON (EMPTY)", "POLYGON Z ((0 0 1, 9 0 nan, 0 9 1, 0 0 1))"]
    others += ["POLYGON ((0 0, 0 0, 0 0))", "POLYGON ((0 0, 9 0, 0 9, 0 0), EMPTY)"]
    others += ["GEOMETRYCOLLECTION (" * 40_000 + "POLYGON EMPTY" + ")" * 40_000]
    return rng.choice([f"POLYGON (({rng.choice(rings)}))", rng.choice(others)])


def _members(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def _zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def _in_archive(data, rng):
    try:
        members = _members(data)
        (name,) = rng.choices(list(members), [len(content) ** 0.25 for content in members.values()])
    except Exception:  # an earlier change broke it
        return data
    content = members.pop(name)
    return _zipped(members if rng.random() < 0.05 else members | {name: mutated(content, rng)})


def _array_header(dtype, shape):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": dtype, "fortran_order": False, "shape": shape})
    return file.getvalue()


def _in_array(data, rng):
    try:
        array = np.load(io.BytesIO(data))
    except Exception:  # an earlier change broke it
        return data
    if rng.random() < 0.1:
        return _array_header(array.dtype.str, rng.choice([(10**5, 10**5), (2**62,), (-1,)])) + array.tobytes()
    file = io.BytesIO()
    np.save(file, _changed_array(array, rng))
    return file.getvalue()


def _changed_array(array, rng):
    if array.dtype.kind == "U":
        return np.array(_changed(array.tolist(), rng)).astype(str) if not array.ndim else array[1:]
    number = float(rng.choice(NUMBERS))
    spotted = array.astype(complex).real
    spotted.flat[: rng.choice([1, array.size])] = number
    reshaped = [array.ravel(), array.ravel()[:0], array.ravel()[:1], array[None], array.T, np.array(number)]
    return rng.choice([spotted] * 6 + reshaped + [array.astype(kind) for kind in (str, complex, bool)])


def _in_database(data, rng):
    """One cell, or its whole column."""
    refused = suppress(sqlite3.Error, IndexError, OverflowError, TypeError, UnicodeError)  # by a broken file or a table
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db, refused:
        db.deserialize(data)
        (table,) = rng.choice(db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall())
        column = rng.choice(db.execute(f"PRAGMA table_info({table})").fetchall())[1]
        row, old = rng.choice(db.execute(f"SELECT rowid, {column} FROM {table}").fetchall())
        new = mutated(old, rng) if isinstance(old, bytes) else _changed_cell(old, rng)
        db.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ? OR ?", [new, row, rng.random() < 0.2])
        return db.serialize()
    return _flip(data, rng)


def _changed_cell(old, rng):
    with suppress(TypeError, ValueError, RecursionError):
        if rng.random() < 0.8:
            return json.dumps(_changed(json.loads(old), rng))
    return _changed(old, rng)
