import pytest

from wireproof_protos.address import Address
from wireproof_protos.errors import InputError


@pytest.mark.parametrize(
    ("text", "address", "shown"),
    [
        ("localhost:9443", Address("localhost", 9443), "localhost:9443"),
        ("[::1]:80", Address("::1", 80), "[::1]:80"),
        (":0", Address("127.0.0.1", 0), "127.0.0.1:0"),
        ("dns:///localhost:1", Address("localhost", 1), "localhost:1"),
        ("unix:/run/fn.sock", Address(path="/run/fn.sock"), "unix:/run/fn.sock"),
        ("unix:///run/fn.sock", Address(path="/run/fn.sock"), "unix:/run/fn.sock"),
    ],
)
def test_forms(text, address, shown):
    assert Address.parse(text) == address
    assert str(address) == shown


@pytest.mark.parametrize("text", ["", "host", "9443", "::1:80", "host:65536", "http://host:80", "unix:", "h:²"])
def test_anything_else_names_the_forms(text):
    with pytest.raises(InputError, match="Write host:port"):
        Address.parse(text)
