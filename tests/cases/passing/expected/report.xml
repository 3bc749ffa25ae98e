<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="22" failures="0" errors="0" time="0" name="capability-gate">
  <testsuite tests="22" failures="0" errors="0" time="0" name="capability-gate" skipped="0">
    <properties>
      <property name="verdict" value="pass" />
      <property name="policy" value="out/gate.yaml" />
      <property name="baseline" value="baseline.csv (table, id=id, truth=truth, prediction=prediction)" />
      <property name="candidate" value="candidate.csv (table, id=id, truth=truth, prediction=prediction)" />
      <property name="examples" value="38; rows paired by id" />
    </properties>
    <testcase classname="gate" name="class billing: capability" time="0" />
    <testcase classname="gate" name="class bug: capability" time="0" />
    <testcase classname="gate" name="class security: capability" time="0" />
    <testcase classname="gate" name="overall: accuracy min" time="0" />
    <testcase classname="gate" name="overall: accuracy max_drop" time="0" />
    <testcase classname="gate" name="overall: macro_f1 min" time="0" />
    <testcase classname="gate" name="overall: macro_f1 max_drop" time="0" />
    <testcase classname="gate" name="class billing: support min" time="0" />
    <testcase classname="gate" name="class billing: recall max_drop" time="0">
      <system-out>warning: class billing: recall fell 0.950 -&gt; 0.850, over the 0.05 drop allowed (unconfirmed)
found 19 of 20 -&gt; 17 of 20; 2 broke and went to bug
broken ids: e17, e18
set at out/gate.yaml:26</system-out>
    </testcase>
    <testcase classname="gate" name="class billing: precision max_drop" time="0" />
    <testcase classname="gate" name="class billing: recall min" time="0" />
    <testcase classname="gate" name="class billing: f1 min" time="0" />
    <testcase classname="gate" name="class bug: support min" time="0" />
    <testcase classname="gate" name="class bug: recall max_drop" time="0" />
    <testcase classname="gate" name="class bug: precision max_drop" time="0">
      <system-out>warning: class bug: precision fell 0.818 -&gt; 0.750, over the 0.05 drop allowed (unconfirmed)
found 9 of 12 -&gt; 12 of 12; false positives 2 -&gt; 4, the new ones from billing
set at out/gate.yaml:27</system-out>
    </testcase>
    <testcase classname="gate" name="class bug: recall min" time="0" />
    <testcase classname="gate" name="class bug: f1 min" time="0" />
    <testcase classname="gate" name="class security: support min" time="0" />
    <testcase classname="gate" name="class security: recall max_drop" time="0" />
    <testcase classname="gate" name="class security: precision max_drop" time="0" />
    <testcase classname="gate" name="class security: recall min" time="0" />
    <testcase classname="gate" name="class security: f1 min" time="0" />
  </testsuite>
</testsuites>
