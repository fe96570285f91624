"""Writing a user's file so that it replaces the old one whole or not at all."""

import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft in a private folder. If the block succeeds, the draft becomes `path`.

    It takes over the old file's permissions, and a symbolic link keeps pointing at it.
    """
    if path.exists() and not path.is_file():  # a pipe or a device has no content to keep
        yield path
        return
    target = Path(os.path.realpath(path))
    try:
        if target.exists() and not os.access(target, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".limesweep-") as folder:
            draft = Path(folder, path.name)
            yield draft
            with draft.open("r+b") as stream:
                os.fsync(stream)  # or a power cut could leave the name on an empty file
            if target.exists():
                _copy_permissions(target, draft)
            draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None


def _copy_permissions(old: Path, new: Path) -> None:
    if sys.platform == "linux":
        with suppress(OSError):  # the folder may have handed down a list that the old file lacks
            os.removexattr(new, "system.posix_acl_access")
    shutil.copystat(old, new)  # on Linux, with its access control list
    new.touch()
    if new.stat().st_uid != old.stat().st_uid:
        with suppress(PermissionError):  # only root may give a file away
            shutil.chown(new, user=old.stat().st_uid)
    if new.stat().st_gid != old.stat().st_gid:
        try:
            shutil.chown(new, group=old.stat().st_gid)
        except PermissionError:  # the old group's rights must not pass to another
            new.chmod(old.stat().st_mode & 0o700)
