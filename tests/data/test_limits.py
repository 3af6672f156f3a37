"""Small files that describe huge tables are refused before memory is spent on them."""

import gzip
import io
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.files import workbook, zipped

HEADROOM = 400 * 2**20
READ_UNDER_A_CAP = f"""
import pathlib, resource, sys, warnings
import psutil, pyarrow.parquet, tailcast
from tailcast.errors import LimitError

folder = pathlib.Path(sys.argv[1])
for path in folder.glob("small.*"):  # Loads every library and starts their threads.
    tailcast.read(path)
cap = psutil.Process().memory_info().data + {HEADROOM}
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
for path in sorted(folder.glob("large.*")):
    try:
        tailcast.read(path)
    except LimitError as refusal:
        print(path.suffix[1:], refusal)
"""


def parquet(**columns):
    saved = io.BytesIO()
    pq.write_table(pa.table(columns), saved, compression="zstd", store_schema=False)
    return saved.getvalue()


def with_far_cell(cell):
    archive = zipfile.ZipFile(io.BytesIO(workbook(Data=[["date", "x"], ["2024-01", 1]])))
    row = f'<row r="1048576"><c r="{cell}1048576"><v>1</v></c></row></sheetData>'.encode()
    return zipped({n: archive.read(n).replace(b"</sheetData>", row) for n in archive.namelist()})


def zip_of_zeros():
    saved = io.BytesIO()
    with (
        zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("data.csv", "w") as member,
    ):
        for _ in range(201):
            member.write(bytes(2**20))
    return saved.getvalue()


def large_files():
    """Each file, and the limit that its refusal must name."""
    days = np.datetime_as_string(np.arange(4000).astype("datetime64[D]"))
    long = "date,name,value\n" + "".join(f"{day},s{n},1\n" for n, day in enumerate(days))
    repeated = pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int32), ["x" * 100_000])
    return {
        "bytes": (bytes(51 * 2**20), "MAX_UPLOAD_BYTES"),
        "zip": (zip_of_zeros(), "MAX_UNPACKED_BYTES"),
        "gzip": (gzip.compress(bytes(2**20)) * 2000, "MAX_UNPACKED_BYTES"),
        "csv": (b"date,a,b,c\n" + b"2024-01,1,2,3\n" * 2_600_000, "MAX_CELLS"),
        "blank_lines": (b"date,x\n" + b"\n" * 20_000_000, "MAX_CELLS"),
        "one_wide_line": (b"date" + b",x" * 10_000 + b"\n2024-01,1" * 100_000, "MAX_CELLS"),
        "columns": (b"date" + b",x" * 20_000 + b"\n2024-01" + b",1" * 20_000, "16,384"),
        "long": (long.encode(), "MAX_CELLS"),
        "json": (b"[" + b"[]," * 11_000_000 + b"[]]", "MAX_CELLS"),
        "json_keys": (
            str([{f"k{n}": 1} for n in range(4000)]).replace("'", '"').encode(),
            "MAX_CELLS",
        ),
        "parquet": (parquet(x=np.zeros(11_000_000, np.int8)), "MAX_CELLS"),
        "parquet_text": (parquet(x=repeated), "MAX_UNPACKED_BYTES"),
        "xlsx_11_million": (with_far_cell("K"), "MAX_CELLS"),
        "xlsx_82_million": (with_far_cell("BZ"), "MAX_CELLS"),
        "xlsx_17_billion": (with_far_cell("XFD"), "MAX_CELLS"),
    }


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the memory cap.")
def test_each_limit_is_named_under_a_memory_cap(tmp_path):
    files = large_files()
    (tmp_path / "small.csv").write_text("date,x\n2024-01,1\n2024-02,2\n")
    (tmp_path / "small.parquet").write_bytes(parquet(date=["2024-01", "2024-02"], x=[1, 2]))
    for name, (content, _) in files.items():
        (tmp_path / f"large.{name}").write_bytes(content)
    run = subprocess.run(
        [sys.executable, "-c", READ_UNDER_A_CAP, tmp_path], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr
    refusals = dict(line.split(" ", 1) for line in run.stdout.splitlines())
    assert [name for name, (_, limit) in files.items() if limit not in refusals.get(name, "")] == []
