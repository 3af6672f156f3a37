"""Bytes stored as their difference from others, in the format of `zstd --patch-from`."""

import pyzstd
from pyzstd import CParameter, DParameter, ZstdDict

_LARGEST_WINDOW_LOG = 31


def make(base: bytes, new: bytes) -> bytes:
    """Small where `new` repeats stretches of `base`, wherever they have moved to."""
    options: dict[int, int] = {
        CParameter.windowLog: min(
            max((len(base) + len(new)).bit_length(), 10), _LARGEST_WINDOW_LOG
        ),
        CParameter.enableLongDistanceMatching: 1,
        CParameter.checksumFlag: 1,
    }
    return pyzstd.compress(new, options, ZstdDict(base, is_raw=True).as_prefix)


def apply(base: bytes, patch: bytes) -> bytes:
    """The inverse of `make`. A checksum refuses any other base."""
    options: dict[int, int] = {DParameter.windowLogMax: _LARGEST_WINDOW_LOG}
    return pyzstd.decompress(patch, ZstdDict(base, is_raw=True).as_prefix, options)
