"""Listening sockets, bound before their server starts, so that a taken port fails at once."""

import socket

from tabsra.core.errors import InputError


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """Return a listening socket and the URL that reaches it. Port 0 is any free one."""
    try:
        listener = socket.create_server((host, port))
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {host}:{port}. Choose another port. ({error})"
        ) from error
    return (
        listener,
        f"http://{'127.0.0.1' if host == '0.0.0.0' else host}:{listener.getsockname()[1]}",
    )
