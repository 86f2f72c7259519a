"""The programs that a run starts, and the memory that it takes."""

from wireproof_conformance.engine.process.local import Process, kill_marked, processes_with

__all__ = ["Process", "kill_marked", "processes_with"]
