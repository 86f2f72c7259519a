<?xml version='1.0' encoding='utf-8'?>
<testsuites tests="2" failures="2" errors="0" skipped="0">
  <testsuite name="wireproof.sweep.chaos" time="2.877" tests="2" failures="2" errors="0" skipped="0">
    <testcase classname="wireproof.sweep.chaos" name="seed 1" time="0.567">
      <failure message="key-space-covered: at 272.531 s, shard 9: the keys [first, 0aaaaaaaaaaaaaaa) are held as [first, 0555555555555555), [055555555555555500, 0aaaaaaaaaaaaaaa)">wireproof simulate chaos --defect split-leaves-gap --seed 1
wireproof simulate sweep/failures/1.yaml</failure>
    </testcase>
    <testcase classname="wireproof.sweep.chaos" name="seed 2" time="0.783">
      <failure message="key-space-covered: at 390.092 s, shard 53: the keys [7555555555555555, 8000000000000000) are held as [7555555555555555, 7aaaaaaaaaaaaaaa), [7aaaaaaaaaaaaaaa00, 8000000000000000)">wireproof simulate chaos --defect split-leaves-gap --seed 2
wireproof simulate sweep/failures/1.yaml</failure>
    </testcase>
  </testsuite>
</testsuites>
