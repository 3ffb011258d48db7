# shellcheck shell=bash
# Source this for `run_tests`.

# shellcheck source=scripts/support/build.sh
source "$(dirname "${BASH_SOURCE[0]}")/build.sh"

# usage: run_tests NAME PYTEST_PATH...
# Runs meson's tests and then pytest against build/NAME, and prints the totals.
run_tests() {
  local folder=$root/build/$1 failed_runners=0
  local reports=("$folder/meson-logs/testlog.junit.xml" "$folder/pytest.xml")
  shift
  rm -f "${reports[@]}" "$folder"/*.xml
  # Left out, and not skipped, because a skip means that something is missing.
  [[ -n ${UROCE_FULL_TESTS-} ]] || export GTEST_FILTER='-*.Full*'
  meson test -C "$folder" --no-rebuild --print-errorlogs || ((++failed_runners))
  # Debian's packages install for Debian's Python, which need not be the first on the path.
  UROCE_BUILD=$folder /usr/bin/python3 -m pytest -c "$root/tests/pytest.ini" --junitxml="${reports[1]}" "$@" ||
    ((++failed_runners))
  /usr/bin/python3 "$root/scripts/support/count_results.py" "$failed_runners" "${reports[@]}"
}
