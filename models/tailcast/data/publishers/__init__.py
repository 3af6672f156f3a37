"""What is known about each publisher's files, recognised by their headings."""

from tailcast.data.publishers.recognition import to_dataset

__all__ = ["to_dataset"]
