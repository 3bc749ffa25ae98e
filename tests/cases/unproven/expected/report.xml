<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="12" failures="1" errors="0" time="0" name="capability-gate">
  <testsuite tests="12" failures="1" errors="0" time="0" name="capability-gate" skipped="6">
    <properties>
      <property name="verdict" value="inconclusive" />
      <property name="policy" value="gate.yaml" />
      <property name="candidate" value="candidate.json (matrix, rows are truth)" />
      <property name="examples" value="1,000; no baseline" />
    </properties>
    <testcase classname="gate" name="class A: capability" time="0">
      <skipped type="skipped" message="class A: the capability rule is skipped: there is no baseline">class A: the capability rule is skipped: there is no baseline
found 850 of 900; 50 went to B (45), C (5)</skipped>
    </testcase>
    <testcase classname="gate" name="class B: capability" time="0">
      <skipped type="skipped" message="class B: the capability rule is skipped: there is no baseline">class B: the capability rule is skipped: there is no baseline
found 65 of 90; 25 went to A (20), C (5)</skipped>
    </testcase>
    <testcase classname="gate" name="class C: capability" time="0">
      <skipped type="skipped" message="class C: the capability rule is skipped: there is no baseline">class C: the capability rule is skipped: there is no baseline
found 8 of 10; 2 went to B</skipped>
    </testcase>
    <testcase classname="gate" name="class A: support min" time="0" />
    <testcase classname="gate" name="class A: recall min" time="0" />
    <testcase classname="gate" name="class A: recall max_drop" time="0">
      <skipped type="skipped" message="class A: recall max_drop is skipped: there is no baseline">class A: recall max_drop is skipped: there is no baseline
found 850 of 900; 50 went to B (45), C (5)
set at gate.yaml:5</skipped>
    </testcase>
    <testcase classname="gate" name="class B: support min" time="0" />
    <testcase classname="gate" name="class B: recall min" time="0" />
    <testcase classname="gate" name="class B: recall max_drop" time="0">
      <skipped type="skipped" message="class B: recall max_drop is skipped: there is no baseline">class B: recall max_drop is skipped: there is no baseline
found 65 of 90; 25 went to A (20), C (5)
set at gate.yaml:5</skipped>
    </testcase>
    <testcase classname="gate" name="class C: support min" time="0" />
    <testcase classname="gate" name="class C: recall min" time="0">
      <failure type="inconclusive" message="class C: recall 0.800 meets the minimum 0.600, but is not proven (bounds 0.493 to 0.963); about 21 examples of this class, or 2,100 in all, would settle it">class C: recall 0.800 meets the minimum 0.600, but is not proven (bounds 0.493 to 0.963); about 21 examples of this class, or 2,100 in all, would settle it
found 8 of 10; 2 went to B
set at gate.yaml:5</failure>
    </testcase>
    <testcase classname="gate" name="class C: recall max_drop" time="0">
      <skipped type="skipped" message="class C: recall max_drop is skipped: there is no baseline">class C: recall max_drop is skipped: there is no baseline
found 8 of 10; 2 went to B
set at gate.yaml:5</skipped>
    </testcase>
  </testsuite>
</testsuites>
