#!/usr/bin/env bash
# Simulate two changes that each lower recall by 0.04, which is within the limit of 0.05.
# The second change fails the check against the last release.
set -euo pipefail
check_script="$(cd "$(dirname "$0")" && pwd)/check.sh"
temporary_directory="$(mktemp -d)"
trap 'rm -rf "$temporary_directory"' EXIT
cd "$temporary_directory"

# Write a candidate with $1 true positives in 100 spam rows, and store it as the baseline.
accept_candidate() {
  local true_positives=$1
  local matrix="[[900, 0], [$((100 - true_positives)), $true_positives]]"
  echo "{\"labels\": [\"ham\", \"spam\"], \"matrix\": $matrix}" >candidate.json
  gate accept -b baseline.json -c candidate.json >/dev/null
}

# Commit the policy and the baseline with the message $1, as a merge into main would.
commit_baseline() {
  git add gate.yaml baseline.json
  git -c user.name=demo -c user.email=demo@example.invalid -c commit.gpgsign=false commit -qm "$1"
}

git init -q -b main
printf 'version: 1\nlabels: [ham, spam]\neach_class:\n  recall: {max_drop: 0.05}\n' >gate.yaml
accept_candidate 90 && commit_baseline "Release" && git branch release

accept_candidate 86 && bash "$check_script" candidate.json main release &&
  commit_baseline "First change"
accept_candidate 82 && bash "$check_script" candidate.json main release
