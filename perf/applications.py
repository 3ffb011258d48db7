"""Prints how long four MPI applications take with 4 ranks on uroce, beside Open MPI's own TCP."""
import os
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

from pairs import Paired, parser_for
from programs import BUILD, CPUS, SCRATCH, enter_own_network, output_of
from ranks import OVER_TCP

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests/applications"))
from mpi_applications import APPLICATIONS, OVER_VERBS, VARIABLES  # type: ignore[import]  # noqa: E402


def seconds_of(application: Any, folder: Path, transport: str) -> dict[str, float]:
    """Of the whole job, and of its computation if the application reports that."""
    under = [BUILD / "uroce", "run", "--require-rdma=10MiB", "--"] if transport == OVER_VERBS else []
    start = time.monotonic()
    output = output_of("taskset", "-c", ",".join(map(str, CPUS)), *under, "mpirun", "--allow-run-as-root",
                       "--oversubscribe", "--bind-to", "none", "--wdir", folder, "-n", 4, *transport.split(),
                       *application.command.split())
    seconds = {"the whole job": time.monotonic() - start}
    application.result(folder, output)
    if own := application.seconds(folder, output):
        seconds["its computation"] = own
    return seconds


def main() -> None:
    parser = parser_for("applications", __doc__, 7)
    names = [application.name for application in APPLICATIONS]
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    options = parser.parse_args()
    enter_own_network()
    os.environ.update(VARIABLES)
    print("| | On uroce | Over TCP | Ratio (quartiles) |\n|---|---|---|---|")
    for application in (each for each in APPLICATIONS if each.name in options.only):
        folder = Path(SCRATCH.name, application.name)
        application.prepare(folder)
        run = partial(seconds_of, application, folder)
        pairs = [(run(OVER_VERBS), run(OVER_TCP)) for _ in range(options.runs)]
        for part in pairs[0][0]:
            result = Paired.of([ours[part] for ours, _ in pairs], [tcp[part] for _, tcp in pairs])
            print(result.row(f"{application.name}, {part}", "s"), flush=True)


if __name__ == "__main__":
    main()
