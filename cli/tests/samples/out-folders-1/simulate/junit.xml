<?xml version='1.0' encoding='utf-8'?>
<testsuites tests="6" failures="0" errors="0" skipped="0">
  <testsuite name="wireproof.simulation.federated" time="0.697" tests="6" failures="0" errors="0" skipped="0">
    <properties>
      <property name="outcome" value="repaired" />
      <property name="seed" value="1" />
      <property name="trace_hash" value="05534d230438c86d1b55d9caf7bb17c778ecad96300447fb4641e5ad1681f9de" />
    </properties>
    <testcase classname="wireproof.simulation.federated.safety" name="aggregate-is-weighted-mean" />
    <testcase classname="wireproof.simulation.federated.safety" name="no-stale-upload-counts" />
    <testcase classname="wireproof.simulation.federated.safety" name="one-upload-for-each-client" />
    <testcase classname="wireproof.simulation.federated.safety" name="clients-get-latest-model" />
    <testcase classname="wireproof.simulation.federated.convergence" name="tracker-holds-every-round" />
    <testcase classname="wireproof.simulation.federated.convergence" name="rounds-go-on" />
  </testsuite>
</testsuites>
