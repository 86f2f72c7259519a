"""What is being checked: a server that is already running, or a command or an image that starts one."""

from wireproof_conformance.engine.targets.address import AddressTarget, NoTarget, NotListening
from wireproof_conformance.engine.targets.command import CommandTarget, StillListening, names_address, words_of

__all__ = ["AddressTarget", "CommandTarget", "NoTarget", "NotListening", "StillListening", "names_address", "words_of"]
