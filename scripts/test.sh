#!/usr/bin/env bash
# Builds loomtune and runs its tests. Arguments go to CMake.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

scripts/setup.sh -DLOOM_TESTS=ON "$@"
ctest --test-dir "$build_dir" --parallel "$(nproc)" --output-on-failure --no-tests=error
