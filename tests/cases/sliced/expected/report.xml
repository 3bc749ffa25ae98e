<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="20" failures="2" errors="0" time="0" name="capability-gate">
  <testsuite tests="20" failures="2" errors="0" time="0" name="capability-gate" skipped="3">
    <properties>
      <property name="verdict" value="fail" />
      <property name="policy" value="gate.yaml" />
      <property name="baseline" value="baseline.csv (table, id=id, truth=truth, slice language=language, prediction=prediction)" />
      <property name="candidate" value="candidate.csv (table, id=id, truth=truth, slice language=language, prediction=prediction)" />
      <property name="examples" value="40; rows paired by id" />
    </properties>
    <testcase classname="gate" name="class ham: capability" time="0" />
    <testcase classname="gate" name="class spam: capability" time="0" />
    <testcase classname="gate" name="class ham: support min" time="0" />
    <testcase classname="gate" name="class spam: support min" time="0" />
    <testcase classname="gate" name="class ham in slice language = (empty): capability" time="0" />
    <testcase classname="gate" name="slice language = (empty): accuracy min" time="0">
      <skipped type="skipped" message="slice language = (empty): accuracy min is skipped: it has fewer than min_support (5) examples">slice language = (empty): accuracy min is skipped: it has fewer than min_support (5) examples
set at gate.yaml:7</skipped>
    </testcase>
    <testcase classname="gate" name="slice language = (empty): accuracy max_drop" time="0">
      <skipped type="skipped" message="slice language = (empty): accuracy max_drop is skipped: it has fewer than min_support (5) examples">slice language = (empty): accuracy max_drop is skipped: it has fewer than min_support (5) examples
set at gate.yaml:7</skipped>
    </testcase>
    <testcase classname="gate" name="class ham in slice language = (empty): precision min" time="0">
      <skipped type="skipped" message="class ham in slice language = (empty): precision min is skipped: it has fewer than min_support (5) examples">class ham in slice language = (empty): precision min is skipped: it has fewer than min_support (5) examples
found 1 of 1 -&gt; 0 of 1
set at gate.yaml:9</skipped>
    </testcase>
    <testcase classname="gate" name="class ham in slice language = de: capability" time="0" />
    <testcase classname="gate" name="class spam in slice language = de: capability" time="0">
      <failure type="fail" message="class spam in slice language = de: lost: found 7 of 7 -&gt; 1 of 7">class spam in slice language = de: lost: found 7 of 7 -&gt; 1 of 7
found 7 of 7 -&gt; 1 of 7; 6 broke and went to ham</failure>
    </testcase>
    <testcase classname="gate" name="slice language = de: accuracy min" time="0" />
    <testcase classname="gate" name="slice language = de: accuracy max_drop" time="0">
      <failure type="fail" message="slice language = de: accuracy fell 1.000 -&gt; 0.600, over the 0.03 drop allowed (bounds -0.607 to -0.186)">slice language = de: accuracy fell 1.000 -&gt; 0.600, over the 0.03 drop allowed (bounds -0.607 to -0.186)
set at gate.yaml:7</failure>
    </testcase>
    <testcase classname="gate" name="class ham in slice language = de: precision min" time="0">
      <system-out>warning: class ham in slice language = de: precision 0.571 is below the minimum 0.600 (bounds 0.325 to 0.794)
found 8 of 8 -&gt; 8 of 8; false positives 0 -&gt; 6, the new ones from spam
set at gate.yaml:9</system-out>
    </testcase>
    <testcase classname="gate" name="class spam in slice language = de: precision min" time="0" />
    <testcase classname="gate" name="class ham in slice language = en: capability" time="0" />
    <testcase classname="gate" name="class spam in slice language = en: capability" time="0" />
    <testcase classname="gate" name="slice language = en: accuracy min" time="0" />
    <testcase classname="gate" name="slice language = en: accuracy max_drop" time="0" />
    <testcase classname="gate" name="class ham in slice language = en: precision min" time="0" />
    <testcase classname="gate" name="class spam in slice language = en: precision min" time="0" />
  </testsuite>
</testsuites>
