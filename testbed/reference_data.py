"""Publishers' files, which may not be redistributed and so live outside the repository."""

import os
from pathlib import Path

ROOT = Path(__file__).parents[1]
PRESETS = ROOT / "app" / "tailcast_app" / "presets" / "papers"
FOLDER = Path(os.environ.get("TAILCAST_REFERENCE_DATA", ROOT.parent / "shared" / "data"))


class ReferenceDataMissingError(Exception):
    """Tests skip on it, and benchmarks leave their section as it was."""


def reference_file(name: str) -> Path:
    if not (FOLDER / name).exists():
        raise ReferenceDataMissingError(f"{name} is not in TAILCAST_REFERENCE_DATA")
    return FOLDER / name
