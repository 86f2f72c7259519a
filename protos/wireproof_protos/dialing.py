"""Plain sockets to an address. Apart from `address`, which the cores use and which must not bring in a socket."""

import socket

from wireproof_protos.address import Address


def dial(address: Address, timeout: float) -> socket.socket:
    if not address.path:
        return socket.create_connection((address.host, address.port), timeout)
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.settimeout(timeout)
        connection.connect(address.path)
    except OSError:
        connection.close()
        raise
    return connection
