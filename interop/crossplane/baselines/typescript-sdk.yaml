schema: wireproof.baseline/1
suite: crossplane
known_failures:
  XFN-CFG-004:
    reason: SDK 0.7.0, dist/serve/serve.js line 64, names the flag --tls-server-certs-dir. The specified
      --tls-certs-dir is an unknown option, and the process exits with status 2.
  XFN-CFG-005:
    reason: SDK 0.7.0, dist/serve/serve.js lines 26 and 64, defaults to /tls/server and never reads TLS_SERVER_CERTS_DIR.
      With only the variable set it exits with status 1, unable to open /tls/server/tls.key.
  XFN-TLS-001:
    reason: SDK 0.7.0, dist/runtime/runtime.js line 44, serves plaintext without --insecure when the certificate
      folder is the empty string.
  XFN-TLS-003:
    reason: SDK 0.7.0, dist/runtime/runtime.js line 54, passes false for checkClientCertificate, so a
      client with no certificate is served.
  XFN-TLS-004:
    reason: SDK 0.7.0, dist/runtime/runtime.js line 54, passes false for checkClientCertificate, so a
      certificate from any CA is accepted.
waivers: {}
passed:
- XFN-RPC-001
- XFN-RPC-002
- XFN-RPC-005
- XFN-RPC-006
- XFN-RPC-007
- XFN-RPC-008
- XFN-RPC-009
- XFN-RPC-010
- XFN-RPC-011
- XFN-ROB-001
- XFN-ROB-002
- XFN-ROB-003
- XFN-ROB-004
- XFN-ROB-005
- XFN-ROB-006
- XFN-ROB-007
- XFN-ROB-008
- XFN-TAG-001
- XFN-TAG-002
- XFN-TAG-003
- XFN-TTL-001
- XFN-TTL-002
- XFN-TTL-003
- XFN-DES-001
- XFN-DES-002
- XFN-DES-003
- XFN-DES-004
- XFN-DES-005
- XFN-DES-006
- XFN-DES-007
- XFN-DES-008
- XFN-DES-009
- XFN-DES-010
- XFN-DES-011
- XFN-DES-012
- XFN-DES-013
- XFN-DES-014
- XFN-DES-016
- XFN-DES-017
- XFN-CTX-001
- XFN-RES-001
- XFN-RES-002
- XFN-RES-003
- XFN-RES-004
- XFN-REQ-001
- XFN-REQ-002
- XFN-REQ-003
- XFN-REQ-004
- XFN-REQ-005
- XFN-REQ-006
- XFN-REQ-007
- XFN-REQ-008
- XFN-CNV-001
- XFN-CNV-002
- XFN-CNV-003
- XFN-CNV-004
- XFN-CNV-005
- XFN-OPS-001
- XFN-CFG-001
- XFN-CFG-002
- XFN-CFG-003
- XFN-CFG-006
- XFN-TLS-002
- XFN-LIFE-001
- XFN-LIFE-002
