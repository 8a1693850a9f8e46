"""What the process listens on, and what it does not send."""

import os
import socket

from tabsra.core.errors import InputError


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """Return a listening socket and the URL that reaches it. Port 0 is any free one.

    It is bound before its server starts, so that a taken port fails at once.
    """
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


def silence_onnx_runtime() -> None:
    """Keep ONNX Runtime from reporting to its makers. This must come before its import."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
