"""Tables and fitted states as bytes, in open formats that keep every bit."""

import io

import numpy as np
import pyarrow as pa

from tailcast.core.results import State


def pack_table(table: pa.Table) -> bytes:
    sink = io.BytesIO()
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_file(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return sink.getvalue()


def unpack_table(content: bytes) -> pa.Table:
    return pa.ipc.open_file(content).read_all()


def pack_state(state: State) -> bytes:
    sink = io.BytesIO()
    np.savez_compressed(sink, allow_pickle=False, **state)
    return sink.getvalue()


def unpack_state(content: bytes) -> State:
    with np.load(io.BytesIO(content)) as arrays:
        return dict(arrays)
