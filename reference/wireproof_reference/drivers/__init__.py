"""What puts a core on real sockets, clocks and disks. Nothing here knows a protocol."""
