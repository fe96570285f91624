"""Finding alembic/, examples/ and schema/, which a wheel carries inside the package."""

from pathlib import Path


def shipped_folder(name: str) -> Path:
    """The folder called `name`: inside the package in a wheel, and at the top of a clone."""
    package = Path(__file__).resolve().parent
    return package / name if (package / name).is_dir() else package.parents[1] / name


def examples() -> dict[str, Path]:
    """The specs that ship with limesweep, by name."""
    return {path.stem: path for path in sorted(shipped_folder("examples").glob("*.toml"))}
