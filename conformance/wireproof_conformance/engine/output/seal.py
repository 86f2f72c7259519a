"""Tells the failures that this user saved from anyone else's, by a keyed hash. The key never leaves the machine."""

import base64
import contextlib
import hmac
import os
import secrets
import tempfile
from pathlib import Path

from cryptography.fernet import Fernet

_KEY_BYTES = 32


def seal(content: bytes) -> str:
    """Empty if there is nowhere to keep a key. What is sealed then counts as someone else's."""
    with contextlib.suppress(OSError, RuntimeError):
        if not _key_file().exists():
            _create_key()
    return _digest(content)


def is_sealed(content: bytes, claimed: str) -> bool:
    return bool(claimed) and hmac.compare_digest(_digest(content).encode(), claimed.encode(errors="replace"))


def locked(content: bytes) -> str:
    """Encrypted, so that only this user on this machine can read it again."""
    return _cipher().encrypt(content).decode() if seal(b"") else ""


def unlocked(token: str) -> bytes:
    """For what `is_sealed` has shown to be this user's own."""
    return _cipher().decrypt(token)


def _cipher() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(hmac.digest(_key_file().read_bytes(), b"\0cipher", "sha256")))


def _key_file() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "wireproof/replay-key"


def _create_key() -> None:
    path = _key_file()
    path.parent.mkdir(parents=True, exist_ok=True)
    # Private from the start, and of two runs at once only one can link it into place.
    with tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as draft:
        draft.write(secrets.token_bytes(_KEY_BYTES))
        os.link(draft.name, path)


def _digest(content: bytes) -> str:
    try:
        key = _key_file().read_bytes()
    except (OSError, RuntimeError):
        return ""
    return hmac.new(key, content, "sha256").hexdigest() if len(key) == _KEY_BYTES else ""
