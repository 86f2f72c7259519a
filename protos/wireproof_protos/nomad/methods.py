"""The gRPC methods between a Nomad agent and its plugins."""

from wireproof_protos.pb import go_plugin, grpc_health, nomad_base, nomad_device, nomad_driver
from wireproof_protos.rpc import Method

PLUGIN_INFO = Method.of(nomad_base.DESCRIPTOR, "BasePlugin", "PluginInfo")
CONFIG_SCHEMA = Method.of(nomad_base.DESCRIPTOR, "BasePlugin", "ConfigSchema")
SET_CONFIG = Method.of(nomad_base.DESCRIPTOR, "BasePlugin", "SetConfig")

SHUTDOWN = Method.of(go_plugin.DESCRIPTOR, "GRPCController", "Shutdown")
STDIO = Method.of(go_plugin.DESCRIPTOR, "GRPCStdio", "StreamStdio")
BROKER = Method.of(go_plugin.DESCRIPTOR, "GRPCBroker", "StartStream")
HEALTH = Method.of(grpc_health.DESCRIPTOR, "Health", "Check")
HEALTH_SERVICE = "plugin"

DEVICE_FINGERPRINT = Method.of(nomad_device.DESCRIPTOR, "DevicePlugin", "Fingerprint")
DEVICE_STATS = Method(
    DEVICE_FINGERPRINT.path.replace("Fingerprint", "Stats"), go_plugin.Empty, go_plugin.Empty, server_streams=True
)
"""Only ever held open, so its messages are not described."""

TASK_CONFIG_SCHEMA = Method.of(nomad_driver.DESCRIPTOR, "Driver", "TaskConfigSchema")
DRIVER_FINGERPRINT = Method.of(nomad_driver.DESCRIPTOR, "Driver", "Fingerprint")
TASK_EVENTS = Method.of(nomad_driver.DESCRIPTOR, "Driver", "TaskEvents")

FINGERPRINT_SECONDS = 50.0
"""How long the agent holds the node back for a plugin's first fingerprint."""
