"""Prints how long Open MPI's collectives take on uroce with more ranks than cores, beside Open MPI's own TCP."""
from functools import partial

from pairs import paired, parser_for
from programs import BUILD, CPUS, enter_own_network, output_of

OVER_UROCE = "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any -x UCX_TLS=rc_verbs,ud_verbs,self"
OVER_TCP = "--mca pml ob1 --mca btl tcp,self --mca btl_tcp_if_include lo"


def run_rounds(ranks: int, transport: str, ring_kibibytes: list[float]) -> float:
    """Returns the milliseconds of one round."""
    rounds = 4000 // ranks
    under = [BUILD / "uroce", "run", "--"] if transport == OVER_UROCE else []
    seconds, rings = output_of("taskset", "-c", ",".join(map(str, CPUS)), *under, "mpirun", "--allow-run-as-root",
                               "--oversubscribe", "--bind-to", "none", "-n", ranks, *transport.split(),
                               BUILD / "perf/mpi_rounds", rounds).split()[-2:]
    ring_kibibytes.append(float(rings))
    return float(seconds) * 1000 / rounds


def main() -> None:
    parser = parser_for("ranks", __doc__, 5)
    parser.add_argument("--ranks", type=int, nargs="+", default=[8, 32, 64])
    options = parser.parse_args()
    enter_own_network()
    print("| Ranks | A round | Over TCP | Ratio (quartiles) | A rank's rings |\n|---|---|---|---|---|")
    for ranks in options.ranks:
        rings: list[float] = []
        result = paired(options.runs, partial(run_rounds, ranks, OVER_UROCE, rings),
                        partial(run_rounds, ranks, OVER_TCP, []))
        print(f"{result.row(str(ranks), 'ms')} {max(rings):,.0f} KiB |", flush=True)


if __name__ == "__main__":
    main()
