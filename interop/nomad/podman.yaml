# Without this, the plugin's fingerprint would dial the machine's own Podman.
socket_path: unix:///nonexistent/no-podman.sock
