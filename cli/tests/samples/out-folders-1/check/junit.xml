<?xml version='1.0' encoding='utf-8'?>
<testsuites tests="25" failures="1" errors="0" skipped="18">
  <testsuite name="wireproof.coala-tracker" time="2.955" tests="25" failures="1" errors="0" skipped="18">
    <properties>
      <property name="verdict" value="nonconformant" />
      <property name="coverage" value="1 of 13 MUSTs judged" />
      <property name="target" value="the reference with the defect refuses-new-tasks" />
      <property name="seed" value="0" />
    </properties>
    <testcase classname="coala-tracker.Transport" name="FL-WIRE-001 (MUST) A successful call ends with gRPC OK and status code SC_OK." time="0.006">
      <skipped message="not-run: It builds on FL-TRK-001, which failed." />
    </testcase>
    <testcase classname="coala-tracker.Transport" name="FL-WIRE-003 (MUST) A service still serves valid requests after one with an undecodable payload." time="0.000">
      <skipped message="not-run: It builds on FL-TRK-001, which failed." />
    </testcase>
    <testcase classname="coala-tracker.Transport" name="FL-WIRE-004 (SHOULD) A refusal is given in status with a message, not as a gRPC error." time="0.003" />
    <testcase classname="coala-tracker.Transport" name="FL-WIRE-005 (MAY) A message above 524,288,000 bytes is refused." time="1.337" />
    <testcase classname="coala-tracker.Tracking" name="FL-TRK-001 (MUST) TrackTaskMetric with JSON configuration answers SC_OK." time="0.000">
      <failure type="failure" message="The answer to TrackTaskMetric: expected SC_OK; received SC_NOT_FOUND: no such task.">checked: The answer to TrackTaskMetric
expected: SC_OK
received: SC_NOT_FOUND: no such task
why it matters: A tracking server begins every run with this call.
repeat: wireproof check coala-tracker --reference --defect refuses-new-tasks --only FL-TRK-001
replay: wireproof replay check/failures/FL-TRK-001.json

&gt; TrackTaskMetric
    {
      "task_metric": {
        "task_id": "wireproof-6a92a1e6-0",
        "configuration": "{\"server\": {\"rounds\": 3}, \"model\": \"linear\"}"
      }
    }
&lt; TrackTaskMetric answered SC_NOT_FOUND: no such task</failure>
    </testcase>
    <testcase classname="coala-tracker.Tracking" name="FL-TRK-002 (MAY) A configuration or extra that is not JSON is refused." time="0.004">
      <skipped message="not-run: It builds on FL-TRK-001, which failed." />
    </testcase>
    <testcase classname="coala-tracker.Tracking" name="FL-TRK-003 (MUST) Registering a task id again does not end in a gRPC error." time="0.010">
      <skipped message="not-run: It builds on FL-TRK-001, which failed." />
    </testcase>
    <testcase classname="coala-tracker.Tracking" name="FL-TRK-004 (MUST) A round metric answered SC_OK shows in later reads." time="0.009">
      <skipped message="not-run: It builds on FL-TRK-001, which failed." />
    </testcase>
    <testcase classname="coala-tracker.Tracking" name="FL-TRK-005 (MUST) GetRoundMetrics returns every stored field, numbers within 1e-4 and extra as equal JSON." time="0.007">
      <skipped message="not-run: It builds on FL-TRK-001, which failed." />
    </testcase>
    <testcase classname="coala-tracker.Tracking" name="FL-TRK-006 (MUST) GetRoundMetrics returns the listed rounds that exist, or all for an empty list, once each." time="0.009">
      <skipped message="not-run: It builds on FL-TRK-001, which failed." />
    </testcase>
    <testcase classname="coala-tracker.Tracking" name="FL-TRK-007 (MUST) Every metric of a TrackClientMetric batch is returned by GetClientMetrics with its fields intact." time="0.003">
      <skipped message="not-run: It builds on FL-TRK-001, which failed." />
    </testcase>
    <testcase classname="coala-tracker.Tracking" name="FL-TRK-008 (MUST) GetClientMetrics returns that round's listed clients only, or all for an empty list." time="0.003">
      <skipped message="not-run: It builds on FL-TRK-001, which failed." />
    </testcase>
    <testcase classname="coala-tracker.Tracking" name="FL-TRK-009 (MUST) Reads never mix in another task's rows." time="0.000">
      <skipped message="not-run: It builds on FL-TRK-001, which failed." />
    </testcase>
    <testcase classname="coala-tracker.Tracking" name="FL-TRK-010 (MUST) Writing a key twice leaves one row." time="0.000">
      <skipped message="not-run: It builds on FL-TRK-001, which failed." />
    </testcase>
    <testcase classname="coala-tracker.Tracking" name="FL-TRK-011 (SHOULD) The first write of a key is the one kept." time="0.000">
      <skipped message="not-run: It builds on FL-TRK-001, which failed." />
    </testcase>
    <testcase classname="coala-tracker.Tracking" name="FL-TRK-012 (SHOULD) A write that was not stored, other than a repeat, is not answered SC_OK." time="0.009">
      <skipped message="not-run: It builds on FL-TRK-001, which failed." />
    </testcase>
    <testcase classname="coala-tracker.Tracking" name="FL-TRK-013 (SHOULD) Metrics for an unregistered task, or for round -1, are accepted." time="0.006">
      <skipped message="not-run: It builds on FL-TRK-001, which failed." />
    </testcase>
    <testcase classname="coala-tracker.Tracking" name="FL-TRK-014 (SHOULD) An empty client batch answers SC_OK." time="0.004" />
    <testcase classname="coala-tracker.Tracking" name="FL-TRK-015 (SHOULD) Reading metrics of an unknown task gives an empty list under SC_OK." time="0.004" />
    <testcase classname="coala-tracker.Tracking" name="FL-TRK-016 (SHOULD) TrackClientTrainMetric creates a client row holding its times and sizes under the same names." time="0.003">
      <skipped message="not-run: It builds on FL-TRK-001, which failed." />
    </testcase>
    <testcase classname="coala-tracker.Tracking" name="FL-TRK-017 (SHOULD) TrackClientTestMetric adds its fields to that row and keeps the training fields." time="0.011">
      <skipped message="not-run: It builds on FL-TRK-001, which failed." />
    </testcase>
    <testcase classname="coala-tracker.Tracking" name="FL-TRK-018 (MUST) GetRoundTrainTestTime lists the multiples of interval in rising order, up to the first that is at least rounds." time="0.007">
      <skipped message="not-run: It builds on FL-TRK-001, which failed." />
    </testcase>
    <testcase classname="coala-tracker.Tracking" name="FL-TRK-019 (MUST) Each listed time is the sum of train and test time over the rounds below that entry, whatever order they were written in." time="0.003">
      <skipped message="not-run: It builds on FL-TRK-001, which failed." />
    </testcase>
    <testcase classname="coala-tracker.Tracking" name="FL-TRK-020 (SHOULD) An unknown task gives zero times, and rounds 0 gives no entries, under SC_OK." time="0.005" />
    <testcase classname="coala-tracker.Tracking" name="FL-TRK-021 (SHOULD) An interval of 0 is refused in-band." time="0.004" />
  </testsuite>
</testsuites>
