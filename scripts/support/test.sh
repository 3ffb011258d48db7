# shellcheck shell=bash
# Source this for `run_tests`.

# shellcheck source=scripts/support/build.sh
source "$(dirname "${BASH_SOURCE[0]}")/build.sh"

# The tests of meson's to build and run; by default, all.
meson_tests=()

# Prints the programs behind them.
meson_test_programs() {
  local name
  for name in "${meson_tests[@]}"; do
    if [[ $name == *_corpus ]]; then echo "tests/fuzz/${name%_corpus}_fuzzer"; else echo "tests/${name}_test"; fi
  done
}

# usage: run_tests NAME [PYTEST_PATH...]
# Runs meson's tests and then pytest against build/NAME, and prints the totals.
run_tests() {
  local folder=$root/build/$1 failed_runners=0
  local reports=("$folder/meson-logs/testlog.junit.xml" "$folder/pytest.xml")
  shift
  rm -f "${reports[@]}" "$folder"/*.xml
  # Left out, and not skipped, because a skip means that something is missing.
  [[ -n ${UROCE_FULL_TESTS-} ]] || export GTEST_FILTER='-*.Full*'
  meson test -C "$folder" --no-rebuild --print-errorlogs "${meson_tests[@]}" || ((++failed_runners))
  if (($# == 0)); then
    unset 'reports[1]'
  else
    # Debian's packages install for Debian's Python, which need not be the first on the path.
    UROCE_BUILD=$folder /usr/bin/python3 -m pytest -c "$root/tests/pytest.ini" --junitxml="${reports[1]}" "$@" ||
      ((++failed_runners))
  fi
  /usr/bin/python3 "$root/scripts/support/count_results.py" "$failed_runners" "${reports[@]}"
}

# usage: run_sanitized [PYTEST_PATH...]
# The same under ASan and UBSan, without the slow cases.
run_sanitized() (
  install_packages "${fuzz_packages[@]}"
  # Clang builds this in half of GCC's time.
  CXX=clang++-19 configure sanitize -Dtests=true -Doptimization=1 -Db_sanitize=address,undefined -Db_lundef=false \
    -Dcpp_args="-gline-tables-only -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS"
  mapfile -t programs < <(meson_test_programs)
  build sanitize "${programs[@]}"
  unset UROCE_FULL_TESTS
  # A finding must not look like the exit status 1 that some tests expect.
  export ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99:print_stacktrace=1
  # A lab's program must bring the runtime that this build's libibverbs needs.
  export CC="clang++-19 -x c -fsanitize=address,undefined"
  run_tests sanitize "$@"
)

# The parts with more than one thread, under ThreadSanitizer.
run_thread_sanitized() (
  install_packages "${fuzz_packages[@]}"
  CXX=clang++-19 configure threads -Dtests=true -Doptimization=1 -Db_sanitize=thread -Db_lundef=false \
    -Dcpp_args=-gline-tables-only
  meson_tests=(host daemon)
  mapfile -t programs < <(meson_test_programs)
  build threads uroce uroced tests/host/host_peer "${programs[@]}"
  unset UROCE_FULL_TESTS
  export TSAN_OPTIONS=exitcode=99:halt_on_error=1
  run_tests threads "$root/tests/host" "$root"/tests/daemon/test_{operation,events}.py
)
