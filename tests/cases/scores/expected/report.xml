<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="18" failures="2" errors="0" time="0" name="capability-gate">
  <testsuite tests="18" failures="2" errors="0" time="0" name="capability-gate" skipped="0">
    <properties>
      <property name="verdict" value="fail" />
      <property name="policy" value="gate.yaml" />
      <property name="baseline" value="baseline.csv (table, id=id, truth=truth, scores=logit_{label})" />
      <property name="candidate" value="candidate.csv (table, id=id, truth=truth, scores=logit_{label})" />
      <property name="examples" value="45; rows paired by id" />
    </properties>
    <testcase classname="gate" name="class cat: capability" time="0" />
    <testcase classname="gate" name="class dog: capability" time="0" />
    <testcase classname="gate" name="class fox: capability" time="0">
      <failure type="fail" message="class fox: lost: found 12 of 15 -&gt; 5 of 15">class fox: lost: found 12 of 15 -&gt; 5 of 15
found 12 of 15 -&gt; 5 of 15; 7 broke and went to dog (6), cat (1)
the model still ranks it well (average precision 1.000 -&gt; 0.984): only the decision moved
adding 2.51 to its log-score finds 12 again, and takes no correct example from another class
broken ids: 2, 5, 11, 17, 20 and 2 more</failure>
    </testcase>
    <testcase classname="gate" name="overall: log_loss max_rise" time="0">
      <system-out>warning: log loss rose 0.334 -&gt; 0.761, over the 0.05 rise allowed (unconfirmed)
set at gate.yaml:9</system-out>
    </testcase>
    <testcase classname="gate" name="overall: ece max" time="0" />
    <testcase classname="gate" name="overall: top_2_accuracy min" time="0" />
    <testcase classname="gate" name="class cat: support min" time="0" />
    <testcase classname="gate" name="class cat: recall max_drop" time="0" />
    <testcase classname="gate" name="class cat: auc min" time="0" />
    <testcase classname="gate" name="class cat: auc max_drop" time="0" />
    <testcase classname="gate" name="class dog: support min" time="0" />
    <testcase classname="gate" name="class dog: recall max_drop" time="0" />
    <testcase classname="gate" name="class dog: auc min" time="0" />
    <testcase classname="gate" name="class dog: auc max_drop" time="0">
      <system-out>warning: class dog: AUC fell 0.969 -&gt; 0.920, over the 0.02 drop allowed (unconfirmed)
found 14 of 15 -&gt; 14 of 15
set at gate.yaml:7</system-out>
    </testcase>
    <testcase classname="gate" name="class fox: support min" time="0" />
    <testcase classname="gate" name="class fox: recall max_drop" time="0">
      <failure type="fail" message="class fox: recall fell 0.800 -&gt; 0.333, over the 0.05 drop allowed (beyond chance, p = 0.0078)">class fox: recall fell 0.800 -&gt; 0.333, over the 0.05 drop allowed (beyond chance, p = 0.0078)
found 12 of 15 -&gt; 5 of 15; 7 broke and went to dog (6), cat (1)
the model still ranks it well (average precision 1.000 -&gt; 0.984): only the decision moved
adding 2.51 to its log-score finds 12 again, and takes no correct example from another class
broken ids: 2, 5, 11, 17, 20 and 2 more
set at gate.yaml:6</failure>
    </testcase>
    <testcase classname="gate" name="class fox: auc min" time="0" />
    <testcase classname="gate" name="class fox: auc max_drop" time="0" />
  </testsuite>
</testsuites>
