#!/bin/sh
# Copy a release's files into a new directory and sign them off. The directory is self-contained,
# so it can be archived and verified on any machine.
# Usage: sign-off.sh OUTPUT_DIRECTORY APPROVER POLICY BASELINE CANDIDATE MODEL
set -eu
output_directory=$1
approver=$2
shift 2

mkdir "$output_directory"
for source_path in "$@"; do
  if [ -e "$output_directory/$(basename "$source_path")" ]; then
    echo "Two files are named like $source_path." >&2
    exit 2
  fi
  cp -R "$source_path" "$output_directory/"
done
cd "$output_directory"

policy=$(basename "$1")
baseline=$(basename "$2")
candidate=$(basename "$3")
model=$(basename "$4")
gate check -p "$policy" -b "$baseline" -c "$candidate" \
  --artifact "$model" --record record.json --approver "$approver" -o report.html
gate verify record.json
