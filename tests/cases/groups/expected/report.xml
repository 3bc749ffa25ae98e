<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="14" failures="1" errors="0" time="0" name="capability-gate">
  <testsuite tests="14" failures="1" errors="0" time="0" name="capability-gate" skipped="0">
    <properties>
      <property name="verdict" value="inconclusive" />
      <property name="policy" value="gate.yaml" />
      <property name="baseline" value="baseline.csv (table, id=id, truth=truth, prediction=prediction, group=night, weight=agreement)" />
      <property name="candidate" value="candidate.csv (table, id=id, truth=truth, prediction=prediction, group=night, weight=agreement)" />
      <property name="examples" value="72 in 9 groups; rows paired by id" />
    </properties>
    <testcase classname="gate" name="class awake: capability" time="0" />
    <testcase classname="gate" name="class deep: capability" time="0" />
    <testcase classname="gate" name="class light: capability" time="0" />
    <testcase classname="gate" name="overall: accuracy max_drop" time="0">
      <failure type="inconclusive" message="accuracy fell 0.887 -&gt; 0.793, over the 0.02 drop allowed; no group got better, but too few got worse to tell that from chance">accuracy fell 0.887 -&gt; 0.793, over the 0.02 drop allowed; no group got better, but too few got worse to tell that from chance
set at gate.yaml:8</failure>
    </testcase>
    <testcase classname="gate" name="overall: macro_f1 min" time="0" />
    <testcase classname="gate" name="class awake: support min" time="0" />
    <testcase classname="gate" name="class awake: recall min" time="0" />
    <testcase classname="gate" name="class awake: recall max_drop" time="0">
      <system-out>warning: class awake: recall fell 0.820 -&gt; 0.700, over the 0.05 drop allowed (unconfirmed)
found 18 of 22 -&gt; 15 of 22; 3 broke and went to light
broken ids: 0, 12, 28
set at gate.yaml:6</system-out>
    </testcase>
    <testcase classname="gate" name="class deep: support min" time="0" />
    <testcase classname="gate" name="class deep: recall min" time="0" />
    <testcase classname="gate" name="class deep: recall max_drop" time="0">
      <system-out>warning: class deep: recall fell 0.962 -&gt; 0.849, over the 0.05 drop allowed (unconfirmed)
found 26 of 28 -&gt; 22 of 28; 4 broke and went to light
broken ids: 4, 8, 16, 24
set at gate.yaml:6</system-out>
    </testcase>
    <testcase classname="gate" name="class light: support min" time="0" />
    <testcase classname="gate" name="class light: recall min" time="0" />
    <testcase classname="gate" name="class light: recall max_drop" time="0" />
  </testsuite>
</testsuites>
