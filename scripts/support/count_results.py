"""usage: count_results.py FAILED_RUNNERS JUNIT_FILE...

Prints the totals of JUnit reports. Fails if a test failed, or if one was skipped in CI.
"""
import os
import sys
from pathlib import Path
from xml.etree import ElementTree


def has(case: ElementTree.Element, *tags: str) -> bool:
    return any(child.tag in tags for child in case)


def main(failed_runners: int, reports: list[Path]) -> int:
    cases = [case for report in reports if report.exists() for case in ElementTree.parse(report).iter("testcase")]
    failed = [case for case in cases if has(case, "failure", "error")]
    skipped = [case for case in cases if has(case, "skipped") and case not in failed]
    passed = len(cases) - len(failed) - len(skipped)
    if os.environ.get("CI") == "true":
        for case in skipped:
            print(f"skipped, which fails in CI: {case.get('classname')}.{case.get('name')}")
        failed, skipped = failed + skipped, []
    # A runner can fail with no failed case in its report, as when a leak is found at exit.
    failures = max(len(failed), failed_runners)
    print(f"{passed} passed, {failures} failed" + (f", {len(skipped)} skipped" if skipped else ""))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), [Path(name) for name in sys.argv[2:]]))
