#!/usr/bin/env bash
# Builds loomtune, tunes a small built-in job and prints the speed-up.
# Arguments go to `loomtune tune`. A second run resumes from the first one's log.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

scripts/setup.sh
"$build_dir/bin/loomtune" tune config/quickstart.yaml \
  --log "$build_dir/quickstart.jsonl" --output "$build_dir/quickstart" "$@"
