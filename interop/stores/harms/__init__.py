"""The reference Prophet's defects in front of real stores: `python -m interop.stores.harms`."""
