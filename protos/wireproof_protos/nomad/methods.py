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
RESERVE = Method.of(nomad_device.DESCRIPTOR, "DevicePlugin", "Reserve")
DEVICE_STATS = Method.of(nomad_device.DESCRIPTOR, "DevicePlugin", "Stats")

TASK_CONFIG_SCHEMA = Method.of(nomad_driver.DESCRIPTOR, "Driver", "TaskConfigSchema")
CAPABILITIES = Method.of(nomad_driver.DESCRIPTOR, "Driver", "Capabilities")
DRIVER_FINGERPRINT = Method.of(nomad_driver.DESCRIPTOR, "Driver", "Fingerprint")
TASK_EVENTS = Method.of(nomad_driver.DESCRIPTOR, "Driver", "TaskEvents")
START_TASK = Method.of(nomad_driver.DESCRIPTOR, "Driver", "StartTask")
RECOVER_TASK = Method.of(nomad_driver.DESCRIPTOR, "Driver", "RecoverTask")
WAIT_TASK = Method.of(nomad_driver.DESCRIPTOR, "Driver", "WaitTask")
STOP_TASK = Method.of(nomad_driver.DESCRIPTOR, "Driver", "StopTask")
DESTROY_TASK = Method.of(nomad_driver.DESCRIPTOR, "Driver", "DestroyTask")
INSPECT_TASK = Method.of(nomad_driver.DESCRIPTOR, "Driver", "InspectTask")
TASK_STATS = Method.of(nomad_driver.DESCRIPTOR, "Driver", "TaskStats")
SIGNAL_TASK = Method.of(nomad_driver.DESCRIPTOR, "Driver", "SignalTask")
EXEC_TASK = Method.of(nomad_driver.DESCRIPTOR, "Driver", "ExecTask")
EXEC_TASK_STREAMING = Method.of(nomad_driver.DESCRIPTOR, "Driver", "ExecTaskStreaming")
DRIVER_INIT = Method.of(nomad_driver.DESCRIPTOR, "Driver", "Init")
DRIVER_SHUTDOWN = Method.of(nomad_driver.DESCRIPTOR, "Driver", "Shutdown")

FINGERPRINT_SECONDS = 50.0
"""How long the agent holds the node back for a plugin's first fingerprint."""
DRIVER_SHUTDOWN_SECONDS = 2.0
STATS_SECONDS = 1.0
"""The interval at which the agent asks for the statistics of tasks and of devices."""
