<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="11" failures="5" errors="0" time="0" name="capability-gate">
  <testsuite tests="11" failures="5" errors="0" time="0" name="capability-gate" skipped="0">
    <properties>
      <property name="verdict" value="fail" />
      <property name="policy" value="gate.yaml" />
      <property name="baseline" value="baseline.conll (table, truth=truth, prediction=prediction; unused: text)" />
      <property name="candidate" value="candidate.conll (table, truth=truth, prediction=prediction; unused: text)" />
      <property name="examples" value="18; rows paired by position" />
    </properties>
    <testcase classname="gate" name="class LOC: capability" time="0">
      <failure type="fail" message="class LOC: lost: found 11 of 12 -&gt; 3 of 12">class LOC: lost: found 11 of 12 -&gt; 3 of 12
found 11 of 12 -&gt; 3 of 12; 6 wrong boundary, 3 wrong type
broken ids: line 6, line 19, line 27, line 32, line 45 and 3 more</failure>
    </testcase>
    <testcase classname="gate" name="class PER: capability" time="0" />
    <testcase classname="gate" name="overall: micro_f1 max_drop" time="0">
      <failure type="fail" message="micro F1 fell 0.941 -&gt; 0.500, over the 0.02 drop allowed (beyond chance, p = 0.0039)">micro F1 fell 0.941 -&gt; 0.500, over the 0.02 drop allowed (beyond chance, p = 0.0039)
set at gate.yaml:9</failure>
    </testcase>
    <testcase classname="gate" name="class LOC: support min" time="0" />
    <testcase classname="gate" name="class LOC: recall min" time="0">
      <failure type="fail" message="class LOC: recall 0.250 is below the minimum 0.600 (bounds 0.072 to 0.527)">class LOC: recall 0.250 is below the minimum 0.600 (bounds 0.072 to 0.527)
found 11 of 12 -&gt; 3 of 12; 6 wrong boundary, 3 wrong type
broken ids: line 6, line 19, line 27, line 32, line 45 and 3 more
set at gate.yaml:6</failure>
    </testcase>
    <testcase classname="gate" name="class LOC: recall max_drop" time="0">
      <failure type="fail" message="class LOC: recall fell 0.917 -&gt; 0.250, over the 0.05 drop allowed (beyond chance, p = 0.0039)">class LOC: recall fell 0.917 -&gt; 0.250, over the 0.05 drop allowed (beyond chance, p = 0.0039)
found 11 of 12 -&gt; 3 of 12; 6 wrong boundary, 3 wrong type
broken ids: line 6, line 19, line 27, line 32, line 45 and 3 more
set at gate.yaml:6</failure>
    </testcase>
    <testcase classname="gate" name="class LOC: precision max_drop" time="0">
      <failure type="fail" message="class LOC: precision fell 1.000 -&gt; 0.333, over the 0.05 drop allowed (beyond chance, p = 0.0039)">class LOC: precision fell 1.000 -&gt; 0.333, over the 0.05 drop allowed (beyond chance, p = 0.0039)
found 11 of 12 -&gt; 3 of 12; false positives 0 -&gt; 6
set at gate.yaml:7</failure>
    </testcase>
    <testcase classname="gate" name="class PER: support min" time="0" />
    <testcase classname="gate" name="class PER: recall min" time="0" />
    <testcase classname="gate" name="class PER: recall max_drop" time="0" />
    <testcase classname="gate" name="class PER: precision max_drop" time="0">
      <system-out>warning: class PER: precision fell 1.000 -&gt; 0.667, over the 0.05 drop allowed (unconfirmed)
found 5 of 6 -&gt; 6 of 6; false positives 0 -&gt; 3
set at gate.yaml:7</system-out>
    </testcase>
  </testsuite>
</testsuites>
