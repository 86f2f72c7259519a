schema: wireproof.baseline/1
suite: crossplane
known_failures:
  XFN-DES-002@example/a:
    reason: The SDK drops nulls.
    counterexample:
      value: null
  XFN-DES-006: The SDK drops the readiness of the XR.
waivers:
  XFN-DES-011@example/b: It names its Secret on purpose.
passed:
- XFN-RPC-001
- XFN-DES-002@example/b
