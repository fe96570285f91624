"""Creating the views from the files in schema/."""

import sqlalchemy as sa


def view_names() -> list[str]:
    return []


def create_views(connection: sa.Connection) -> None:
    pass
