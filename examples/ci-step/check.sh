#!/bin/sh
# Run the gate in any CI system, and explain its exit code.
# Usage: check.sh POLICY BASELINE CANDIDATE
gate check -p "$1" -b "$2" -c "$3" -o reports/gate.xml -o reports/gate.html
exit_code=$?
case $exit_code in
  0) echo "The candidate may ship." ;;
  1) echo "The candidate breaks the policy: see reports/gate.html." ;;
  3) echo "The test set is too small to prove the policy." ;;
  *) echo "The gate could not judge: fix the pipeline, not the model." ;;
esac
exit $exit_code
