"""Put the sample datasets in the store, labelled as samples."""

from tailcast.data.calendars import label, labels, periods_of
from tailcast.data.samples import SAMPLE_CREDITS, SAMPLE_UNITS, sample_datasets
from tailcast_store import datasets
from tailcast_store.database import database
from tailcast_workers.operations.uploads import UploadOptions, store_upload


def load_samples() -> None:
    """Upload each sample whose name holds no data yet."""
    for name, table in sample_datasets().items():
        with database().read() as session:
            if datasets.latest_vintage(session, name):
                continue
        dated = table.frame.set_axis(labels(periods_of(table.frame)))
        options = UploadOptions(unit=SAMPLE_UNITS[name], filename=f"{name}.csv")
        store_upload(name, dated.to_csv(index_label="date").encode(), options)
        with database().write() as session:
            dataset = datasets.lock(session, name)
            last = label(table.frame.index[-1])
            dataset.description = f"Sample data, ending {last}. {SAMPLE_CREDITS[name]}."
            dataset.is_sample, dataset.habits = True, {}
