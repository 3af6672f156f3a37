"""Damaged files of every format end as a dataset or a refusal, never as a crash."""

import random

import numpy as np
import pytest

from tailcast.data.calendars import labels
from tailcast.errors import InputError
from tests.data.test_look_alikes import CLASSIC, FRENCH
from tests.data.test_own_tables import REFUSED, SAME
from tests.support.files import read

SCRAPS = [
    *',;\t|"\n\r .-%()\0é٣−',  # noqa: RUF001
    *("", "", "\n\n", ",,", "2024", "202401", "19871", "1987.1", "2024Q5", "31/02/2024", "1/1/99"),
    *("Jan-24", "date", "year", "month", "name", "Total", "Transform:", "Price", "Ticker", "NaN"),
    *(
        "1e308",
        "1e999",
        "-99.99",
        "9" * 30,
        "1,234",
        "1.234,5",
        "0001-01-01",
        "9999-12-31",
        "\\ud800",
    ),
]
FILES = [
    c.encode() if isinstance(c, str) else c for c in (*SAME.values(), *REFUSED, FRENCH, CLASSIC)
]
WORKBOOKS = [content for content in FILES if b"xl/workbook" in content]
OTHERS = [content for content in FILES if content not in WORKBOOKS]
OPTIONS = [{}] * 6 + [{"table": "equal"}, {"decimal": "comma"}, {"frequency": "weekly"}]
OPTIONS += [{"date_format": spelling} for spelling in ("%d/%m/%Y", "%Y%m", "%", "%d%d", "%y", "%z")]


def mangled(rng, content):
    for _ in range(rng.randint(1, 3)):
        at, lines = rng.randrange(len(content) + 1), content.split(b"\n")
        line = rng.randrange(len(lines))
        match rng.randrange(8):
            case 0:
                content = content[:at]
            case 1:
                content = content[:at] + rng.randbytes(1) + content[at + 1 :]
            case 2:
                lines.insert(line, rng.choice(rng.choice(FILES).split(b"\n")))
                content = b"\n".join(lines)
            case 3:
                content = b"\n".join(lines[:line] + lines[line + 1 :])
            case 4 | 5:
                cells = lines[line].split(b",")
                cells[rng.randrange(len(cells))] = rng.choice(SCRAPS).encode()
                content = b"\n".join([*lines[:line], b",".join(cells), *lines[line + 1 :]])
            case _:
                content = (
                    content[:at] + rng.choice(SCRAPS).encode() + content[at + rng.randrange(4) :]
                )
    return content


def is_read(content, options):
    try:
        frame = read(content, **options).dataset.frame
    except InputError:
        return False
    assert frame.index.is_monotonic_increasing and frame.index.is_unique, content
    assert labels(frame.index) and not np.isinf(frame.to_numpy()).any(), content
    return True


@pytest.mark.parametrize(("files", "count"), [(OTHERS, 600), (WORKBOOKS, 20)], ids=["text", "xlsx"])
def test_readers(files, count):
    rng = random.Random(0)
    outcomes = [is_read(mangled(rng, rng.choice(files)), rng.choice(OPTIONS)) for _ in range(count)]
    assert not all(outcomes)
    assert files is WORKBOOKS or sum(outcomes) > count / 20


def test_the_service_never_answers_500(client, name):
    rng, statuses = random.Random(1), set()
    for _ in range(50):
        content, mode = mangled(rng, rng.choice(OTHERS)), rng.choice(["append", "replace"])
        query = {"mode": mode, "confirm": rng.random() < 0.5}
        upload = client.post(f"/v1/datasets/{name}/vintages", content=content, params=query)
        expression = mangled(rng, f"ma(log({name}.price), 2) / {name}.ret".encode())
        series = client.get("/v1/series", params={"expr": expression.decode(errors="replace")})
        statuses |= {upload.status_code, series.status_code}
    assert {201, 422} <= statuses <= {200, 201, 409, 422}
