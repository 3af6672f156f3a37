"""Made-up publication histories, and files laid out as their publishers' are."""

import io
import zipfile

import numpy as np
import pandas as pd


def revised_vintages(frame, days, seed=0, depth=6, size=0.01):
    """By day: the periods that had ended, of which the last `depth` are still off by some share."""
    random, vintages = np.random.default_rng(seed), {}
    for day in days:
        known = frame[frame.index.end_time < pd.Timestamp(day)].copy()
        known.iloc[-depth:] *= 1 + size * random.standard_normal(known.iloc[-depth:].shape)
        vintages[str(day)] = known
    return vintages


def alfred_wide(series_id, vintages):
    columns = {f"{series_id}_{day.replace('-', '')}": own for day, own in vintages.items()}
    table = pd.DataFrame(columns).sort_index()
    dates = table.index.start_time.strftime("%Y-%m-%d")
    return table.set_axis(dates).to_csv(index_label="observation_date", na_rep=".").encode()


def real_time_periods(vintages):
    """Rows of `date, value, realtime_start, realtime_end`, as ALFRED keeps them."""
    rows, current = [], {}
    for day, series in sorted(vintages.items()):
        values = {str(period.start_time.date()): value for period, value in series.dropna().items()}
        for date in [date for date, row in current.items() if values.get(date) != row[1]]:
            current.pop(date)[3] = str(np.datetime64(day) - 1)
        for date in values.keys() - current.keys():
            rows.append(current.setdefault(date, [date, values[date], day, "9999-12-31"]))
    return sorted(rows)


def alfred_long(series_id, vintages):
    header = ["period_start_date", series_id, "realtime_start_date", "realtime_end_date"]
    table = pd.DataFrame(real_time_periods(vintages), columns=header)
    return table.replace("9999-12-31", "").to_csv(index=False).encode()


def fred_md_csv(frame, codes):
    dated = frame.set_axis([f"{period.month}/1/{period.year}" for period in frame.index])
    header, rows = dated.to_csv(index_label="sasdate").split("\n", 1)
    return f"{header}\nTransform:,{','.join(map(str, codes))}\n{rows}".encode()


def fred_md_zip(vintages, code=5):
    """`vintages` are pairs of a month, or a day in it, and a frame."""
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for day, frame in vintages:
            content = fred_md_csv(frame, [code] * frame.shape[1])
            archive.writestr(f"Historical vintages/{str(day)[:7]}.csv", content)
    return sink.getvalue()
