"""Tables and fitted states as bytes, in open formats that keep every bit."""

import io
from collections.abc import Collection, Iterable
from itertools import chain

import numpy as np
import pyarrow as pa

from tailcast.core.results import State

_ROWS_A_BATCH = 200_000


def pack_table(table: pa.Table, more: Iterable[pa.Table] = ()) -> bytes:
    """An Arrow IPC file, compressed with zstd. `more` rows follow, of the same columns."""
    sink = io.BytesIO()
    options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with pa.ipc.new_file(sink, table.schema, options=options) as writer:
        for part in chain([table], more):
            writer.write_table(part, _ROWS_A_BATCH)
    return sink.getvalue()


def unpack_table(content: bytes, columns: Collection[str] = ()) -> pa.Table:
    """The inverse of `pack_table`. Given `columns`, it decompresses no others."""
    names = pa.ipc.open_file(content).schema.names if columns else []
    fields = [at for at, name in enumerate(names) if name in columns]
    options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=fields)
    return pa.ipc.open_file(content, options=options).read_all()


def pack_state(state: State) -> bytes:
    """An `npz` archive, with no pickles. Compressing a small one costs much and saves little."""
    sink, is_small = io.BytesIO(), sum(array.nbytes for array in state.values()) < 16_000
    (np.savez if is_small else np.savez_compressed)(sink, allow_pickle=False, **state)
    return sink.getvalue()


def unpack_state(content: bytes) -> State:
    """The inverse of `pack_state`. It runs no code from the archive."""
    with np.load(io.BytesIO(content)) as arrays:
        return dict(arrays)
