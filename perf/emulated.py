"""Runs stock perftest on uroce and on Soft-RoCE inside one emulated guest. Only the ratios mean anything."""
import itertools
import os
import subprocess
from functools import partial
from pathlib import Path

from contenders import perftest_figure
from pairs import paired, parser_for
from programs import BUILD, SCRATCH, enter_own_network, output_of

SCRIPT = BUILD.parent.parent / "scripts/softroce-guest"
CASES = [("ib_write_bw -s 65536 -n 300 -N --report_gbits", 3, "Gb/s"),
         ("ib_read_bw -s 65536 -n 300 -N --report_gbits", 3, "Gb/s"),
         ("ib_write_bw -s 8 -n 5000 -N", 4, "M/s"),
         ("ib_send_lat -s 8 -n 1000", 4, "µs")]
job_numbers = itertools.count()


def run_in(guest: subprocess.Popen[str], command: str) -> str:
    job = Path(SCRATCH.name, f"job{next(job_numbers)}")
    job.with_suffix(".command").write_text(command)
    print("start", job.name, file=guest.stdin, flush=True)
    if next((line for line in guest.stdout or [] if line.startswith("exited")), "").split()[2:] != ["0"]:
        raise subprocess.CalledProcessError(1, command, stderr=job.with_suffix(".err").read_text())
    return job.with_suffix(".out").read_text()


def perftest(guest: subprocess.Popen[str], command: str, column: int) -> float:
    listening = "grep -qs ':4853 0*:0000 0A' /proc/net/tcp /proc/net/tcp6"
    return perftest_figure(run_in(guest, f"timeout 60 taskset -c 1 {command} >/dev/null & "
                                         f"until {listening} || ! kill -0 $!; do sleep 0.1; done; "
                                         f"timeout 60 taskset -c 0 {command} 192.0.2.1 && wait $!"), column)


def main() -> None:
    runs = parser_for("emulated", __doc__, 7).parse_args().runs
    output_of(SCRIPT, "prepare")
    enter_own_network()
    output_of(*"ip tuntap add tap0 mode tap".split())
    with subprocess.Popen([SCRIPT, "boot", "tap0", SCRATCH.name, BUILD], env=os.environ | {"GUEST_CPUS": "2"},
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as guest:
        try:
            print("| Emulated | uroce | Soft-RoCE | Ratio (quartiles) |\n|---|---|---|---|")
            if "ready\n" not in (guest.stdout or []):
                raise subprocess.CalledProcessError(1, SCRIPT, stderr="the guest did not start")
            for command, column, unit in CASES:
                result = paired(runs, partial(perftest, guest, f"{BUILD}/uroce run -- {command} -F", column),
                                partial(perftest, guest, f"{command} -F -d rxe0 -x 1", column))
                print(result.row(f"`{command.partition(' -n')[0]}`", unit), flush=True)
        finally:
            guest.terminate()


if __name__ == "__main__":
    main()
