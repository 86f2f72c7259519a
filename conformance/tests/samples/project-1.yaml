schema: wireproof.project/1
baseline: baseline.yaml
level: should
seed: 3
targets:
  function:
    suite: crossplane
    exec: ./fn --address {address}
    no-operations: true
    cases:
      - glob: example/**/composition.yaml
        exclude: example/b
      - case: example/a
        ignore-path: labels.suffix
        context-values: {region: {name: eu}}
      - case: refused
        xr: example/b/xr.yaml
        composition: example/b/composition.yaml
        expect-fatal: true
        fatal-message: no such size
  plugin:
    suite: nomad
    exec: [./plugin, --log, trace]
    cases:
      - glob: plugin*.yaml
        config: {file}
  prophet:
    suite: prophet
    address: 127.0.0.1:${PROPHET_PORT}
    options:
      disposable: true
      skip: [PRO-JOB-*]
