<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="14" failures="0" errors="0" time="0" name="capability-gate">
  <testsuite tests="14" failures="0" errors="0" time="0" name="capability-gate" skipped="4">
    <properties>
      <property name="verdict" value="pass" />
      <property name="policy" value="gate.yaml" />
      <property name="baseline" value="baseline.json (matrix, rows are truth)" />
      <property name="candidate" value="candidate.json (matrix, rows are truth)" />
      <property name="examples" value="1,000; rows not paired, so counts are compared" />
    </properties>
    <testcase classname="gate" name="class A: capability" time="0" />
    <testcase classname="gate" name="class B: capability" time="0" />
    <testcase classname="gate" name="class C: capability" time="0">
      <skipped type="waived" message="class C: lost: found 8 of 10 -&gt; 0 of 10; waived by ml-team until 2027-03-01: being merged into A">class C: lost: found 8 of 10 -&gt; 0 of 10; waived by ml-team until 2027-03-01: being merged into A
found 8 of 10 -&gt; 0 of 10; all 10 now go to A</skipped>
    </testcase>
    <testcase classname="gate" name="class A: support min" time="0" />
    <testcase classname="gate" name="class A: recall min" time="0" />
    <testcase classname="gate" name="class A: recall max_drop" time="0" />
    <testcase classname="gate" name="class B: support min" time="0" />
    <testcase classname="gate" name="class B: recall min" time="0" />
    <testcase classname="gate" name="class B: recall max_drop" time="0" />
    <testcase classname="gate" name="class B: f1 min" time="0">
      <skipped type="waived" message="class B: F1 0.848 is below the minimum 0.900 (bounds 0.790 to 0.895); waived by ml-team until 2027-03-01: relabelling">class B: F1 0.848 is below the minimum 0.900 (bounds 0.790 to 0.895); waived by ml-team until 2027-03-01: relabelling
found 65 of 90 -&gt; 70 of 90
set at gate.yaml:7</skipped>
    </testcase>
    <testcase classname="gate" name="class C: support min" time="0" />
    <testcase classname="gate" name="class C: recall min" time="0">
      <skipped type="waived" message="class C: recall 0.000 is below the minimum 0.700 (bounds 0.000 to 0.259); waived by ml-team until 2027-03-01: being merged into A">class C: recall 0.000 is below the minimum 0.700 (bounds 0.000 to 0.259); waived by ml-team until 2027-03-01: being merged into A
found 8 of 10 -&gt; 0 of 10; all 10 now go to A
set at gate.yaml:4</skipped>
    </testcase>
    <testcase classname="gate" name="class C: recall max_drop" time="0">
      <skipped type="waived" message="class C: recall fell 0.800 -&gt; 0.000, over the 0.05 drop allowed (bounds -0.963 to -0.399); waived by ml-team until 2027-03-01: being merged into A">class C: recall fell 0.800 -&gt; 0.000, over the 0.05 drop allowed (bounds -0.963 to -0.399); waived by ml-team until 2027-03-01: being merged into A
found 8 of 10 -&gt; 0 of 10; all 10 now go to A
set at gate.yaml:4</skipped>
    </testcase>
    <testcase classname="gate" name="overall: waiver expired" time="0">
      <system-out>warning: the waiver of recall for A, owned by ops, expired on 2027-01-01
set at gate.yaml:11</system-out>
    </testcase>
  </testsuite>
</testsuites>
