"""Who may use a store: its owner, and its folder's group as far as the folder lets them.

Other accounts get nothing, whatever the umask. Applicants' rows are open to the group only if it
may write to the store, and so shares it.
"""

import os
import pwd
import stat
from contextlib import suppress
from pathlib import Path

#: What lies below this name holds applicants' rows.
PRIVATE = "private"


def system_account() -> str:
    """Return the account under which this process runs, whatever its environment says."""
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:  # a container's user need not have a name
        return f"uid {os.geteuid()}"


def admit_group(path: Path, folder: Path) -> None:
    """Give a path the group of a folder above it, with no more rights than either allows."""
    above, own = folder.stat(), path.stat()
    is_shared = above.st_mode & stat.S_IWGRP
    is_closed = PRIVATE in path.relative_to(folder).parts and not is_shared
    mode = own.st_mode & stat.S_IRWXU
    with suppress(PermissionError):  # another account's file, or a group that this one is not in
        os.chown(path, -1, above.st_gid)
        mode |= 0 if is_closed else above.st_mode & (mode >> 3) & stat.S_IRWXG
    with suppress(PermissionError):
        path.chmod(mode | (stat.S_ISGID if is_shared and path.is_dir() else 0))
