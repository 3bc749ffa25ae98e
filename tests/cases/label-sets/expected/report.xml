<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="24" failures="6" errors="0" time="0" name="capability-gate">
  <testsuite tests="24" failures="6" errors="0" time="0" name="capability-gate" skipped="0">
    <properties>
      <property name="verdict" value="fail" />
      <property name="policy" value="gate.yaml" />
      <property name="baseline" value="baseline.csv (table, id=id, truth=truth, prediction=prediction, slice team=team)" />
      <property name="candidate" value="candidate.csv (table, id=id, truth=truth, prediction=prediction, slice team=team)" />
      <property name="examples" value="64; rows paired by id" />
    </properties>
    <testcase classname="gate" name="class bug: capability" time="0" />
    <testcase classname="gate" name="class docs: capability" time="0" />
    <testcase classname="gate" name="class ui: capability" time="0">
      <failure type="fail" message="class ui: lost: found 19 of 22 -&gt; 4 of 22">class ui: lost: found 19 of 22 -&gt; 4 of 22
found 19 of 22 -&gt; 4 of 22
broken ids: 1, 4, 9, 11, 13 and 10 more</failure>
    </testcase>
    <testcase classname="gate" name="overall: accuracy max_drop" time="0">
      <system-out>warning: accuracy fell 0.703 -&gt; 0.609, over the 0.02 drop allowed (unconfirmed)
set at gate.yaml:8</system-out>
    </testcase>
    <testcase classname="gate" name="overall: samples_f1 min" time="0" />
    <testcase classname="gate" name="overall: hamming_loss max_rise" time="0">
      <system-out>warning: Hamming loss rose 0.115 -&gt; 0.130, over the 0.01 rise allowed (unconfirmed)
set at gate.yaml:10</system-out>
    </testcase>
    <testcase classname="gate" name="overall: mean_cost max_rise" time="0">
      <failure type="fail" message="mean cost rose 0.531 -&gt; 1.516, no rise allowed (beyond chance, p = 0.00047)">mean cost rose 0.531 -&gt; 1.516, no rise allowed (beyond chance, p = 0.00047)
set at gate.yaml:11</failure>
    </testcase>
    <testcase classname="gate" name="class bug: support min" time="0" />
    <testcase classname="gate" name="class bug: f1 min" time="0" />
    <testcase classname="gate" name="class bug: f1 max_drop" time="0" />
    <testcase classname="gate" name="class docs: support min" time="0" />
    <testcase classname="gate" name="class docs: f1 min" time="0" />
    <testcase classname="gate" name="class docs: f1 max_drop" time="0" />
    <testcase classname="gate" name="class ui: support min" time="0" />
    <testcase classname="gate" name="class ui: f1 min" time="0">
      <failure type="fail" message="class ui: F1 0.296 is below the minimum 0.500 (bounds 0.116 to 0.524)">class ui: F1 0.296 is below the minimum 0.500 (bounds 0.116 to 0.524)
found 19 of 22 -&gt; 4 of 22
broken ids: 1, 4, 9, 11, 13 and 10 more
set at gate.yaml:6</failure>
    </testcase>
    <testcase classname="gate" name="class ui: f1 max_drop" time="0">
      <failure type="fail" message="class ui: F1 fell 0.809 -&gt; 0.296, over the 0.05 drop allowed (beyond chance, p = 0.00046)">class ui: F1 fell 0.809 -&gt; 0.296, over the 0.05 drop allowed (beyond chance, p = 0.00046)
found 19 of 22 -&gt; 4 of 22
broken ids: 1, 4, 9, 11, 13 and 10 more
set at gate.yaml:6</failure>
    </testcase>
    <testcase classname="gate" name="class bug in slice team = app: capability" time="0" />
    <testcase classname="gate" name="class docs in slice team = app: capability" time="0" />
    <testcase classname="gate" name="class ui in slice team = app: capability" time="0">
      <failure type="fail" message="class ui in slice team = app: lost: found 9 of 10 -&gt; 2 of 10">class ui in slice team = app: lost: found 9 of 10 -&gt; 2 of 10
found 9 of 10 -&gt; 2 of 10</failure>
    </testcase>
    <testcase classname="gate" name="slice team = app: micro_f1 max_drop" time="0">
      <system-out>warning: slice team = app: micro F1 fell 0.925 -&gt; 0.843, over the 0.05 drop allowed (unconfirmed)
set at gate.yaml:13</system-out>
    </testcase>
    <testcase classname="gate" name="class bug in slice team = web: capability" time="0" />
    <testcase classname="gate" name="class docs in slice team = web: capability" time="0" />
    <testcase classname="gate" name="class ui in slice team = web: capability" time="0">
      <failure type="fail" message="class ui in slice team = web: lost: found 10 of 12 -&gt; 2 of 12">class ui in slice team = web: lost: found 10 of 12 -&gt; 2 of 12
found 10 of 12 -&gt; 2 of 12</failure>
    </testcase>
    <testcase classname="gate" name="slice team = web: micro_f1 max_drop" time="0" />
  </testsuite>
</testsuites>
