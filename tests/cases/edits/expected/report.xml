<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="16" failures="1" errors="0" time="0" name="capability-gate">
  <testsuite tests="16" failures="1" errors="0" time="0" name="capability-gate" skipped="3">
    <properties>
      <property name="verdict" value="fail" />
      <property name="policy" value="gate.yaml" />
      <property name="baseline" value="baseline.csv (table, id=id, truth=truth, prediction=prediction)" />
      <property name="candidate" value="candidate.csv (table, id=id, truth=truth, prediction=prediction)" />
      <property name="examples" value="62 (6 added, 4 removed, 1 relabelled); rows paired by id" />
      <property name="new classes" value="scam" />
    </properties>
    <testcase classname="gate" name="class spam: test_set as_it_was" time="0">
      <failure type="fail" message="class spam: on the test set as it was, with its old labels and the worst answer on each removed row: found 19 -&gt; 15 of 20, which breaks recall max_drop; if the edits are right, a maintainer grants --allow-loosening">class spam: on the test set as it was, with its old labels and the worst answer on each removed row: found 19 -&gt; 15 of 20, which breaks recall max_drop; if the edits are right, a maintainer grants --allow-loosening
set at gate.yaml:5</failure>
    </testcase>
    <testcase classname="gate" name="class ham: capability" time="0" />
    <testcase classname="gate" name="class scam: capability" time="0">
      <skipped type="skipped" message="class scam: the capability rule is skipped: the class is new">class scam: the capability rule is skipped: the class is new
found 5 of 6</skipped>
    </testcase>
    <testcase classname="gate" name="class spam: capability" time="0" />
    <testcase classname="gate" name="class ham: support min" time="0" />
    <testcase classname="gate" name="class ham: recall min" time="0" />
    <testcase classname="gate" name="class ham: recall max_drop" time="0" />
    <testcase classname="gate" name="class ham: precision max_drop" time="0" />
    <testcase classname="gate" name="class scam: support min" time="0" />
    <testcase classname="gate" name="class scam: recall min" time="0" />
    <testcase classname="gate" name="class scam: recall max_drop" time="0">
      <skipped type="skipped" message="class scam: recall max_drop is skipped: the class is new">class scam: recall max_drop is skipped: the class is new
found 5 of 6
set at gate.yaml:5</skipped>
    </testcase>
    <testcase classname="gate" name="class scam: precision max_drop" time="0">
      <skipped type="skipped" message="class scam: precision max_drop is skipped: the class is new">class scam: precision max_drop is skipped: the class is new
found 5 of 6
set at gate.yaml:6</skipped>
    </testcase>
    <testcase classname="gate" name="class spam: support min" time="0" />
    <testcase classname="gate" name="class spam: recall min" time="0" />
    <testcase classname="gate" name="class spam: recall max_drop" time="0" />
    <testcase classname="gate" name="class spam: precision max_drop" time="0" />
  </testsuite>
</testsuites>
