<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="15" failures="4" errors="0" time="0" name="capability-gate">
  <testsuite tests="15" failures="4" errors="0" time="0" name="capability-gate" skipped="0">
    <properties>
      <property name="verdict" value="fail" />
      <property name="policy" value="gate.yaml" />
      <property name="baseline" value="baseline.json (matrix, rows are truth)" />
      <property name="candidate" value="candidate.json (matrix, rows are truth)" />
      <property name="examples" value="1,000; rows not paired, so counts are compared" />
    </properties>
    <testcase classname="gate" name="class A: capability" time="0" />
    <testcase classname="gate" name="class B: capability" time="0" />
    <testcase classname="gate" name="class C: capability" time="0">
      <failure type="fail" message="class C: lost: found 8 of 10 -&gt; 0 of 10">class C: lost: found 8 of 10 -&gt; 0 of 10
found 8 of 10 -&gt; 0 of 10; all 10 now go to A</failure>
    </testcase>
    <testcase classname="gate" name="overall: accuracy min" time="0" />
    <testcase classname="gate" name="overall: mean_cost max_rise" time="0">
      <failure type="fail" message="mean cost rose 0.275 -&gt; 1.025, no rise allowed (bounds +0.182 to +1.429)">mean cost rose 0.275 -&gt; 1.025, no rise allowed (bounds +0.182 to +1.429)
set at gate.yaml:7</failure>
    </testcase>
    <testcase classname="gate" name="overall: mean_cost max" time="0" />
    <testcase classname="gate" name="class A: support min" time="0" />
    <testcase classname="gate" name="class A: recall min" time="0" />
    <testcase classname="gate" name="class A: recall max_drop" time="0" />
    <testcase classname="gate" name="class B: support min" time="0" />
    <testcase classname="gate" name="class B: recall min" time="0" />
    <testcase classname="gate" name="class B: recall max_drop" time="0" />
    <testcase classname="gate" name="class C: support min" time="0" />
    <testcase classname="gate" name="class C: recall min" time="0">
      <failure type="fail" message="class C: recall 0.000 is below the minimum 0.700 (bounds 0.000 to 0.259)">class C: recall 0.000 is below the minimum 0.700 (bounds 0.000 to 0.259)
found 8 of 10 -&gt; 0 of 10; all 10 now go to A
set at gate.yaml:14</failure>
    </testcase>
    <testcase classname="gate" name="class C: recall max_drop" time="0">
      <failure type="fail" message="class C: recall fell 0.800 -&gt; 0.000, over the 0.05 drop allowed (bounds -0.963 to -0.399)">class C: recall fell 0.800 -&gt; 0.000, over the 0.05 drop allowed (bounds -0.963 to -0.399)
found 8 of 10 -&gt; 0 of 10; all 10 now go to A
set at gate.yaml:10</failure>
    </testcase>
  </testsuite>
</testsuites>
