"""Finding alembic/ and schema/, which a wheel carries inside this package."""

from pathlib import Path


def shipped_folder(name: str) -> Path:
    here = Path(__file__).resolve().parent
    return here / name if (here / name).is_dir() else here.parents[2] / name
