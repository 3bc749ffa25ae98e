#!/usr/bin/env bash
# Check a candidate before merging, against both the target branch and the last release.
# Usage: check.sh CANDIDATE TARGET_BRANCH LAST_RELEASE
set -euo pipefail
candidate=$1
target_branch=$2
last_release=$3

# Compare with the target branch. The change may not relax that branch's policy or baseline.
gate check -b baseline.json -c "$candidate" --base-ref "$target_branch"

# Compare with the last release, so that drops that are each within the limit cannot accumulate.
gate check -b <(git show "$last_release:./baseline.json") -c "$candidate"
