"""Four of Debian's MPI applications, each with a small input. perf/applications.py times the same cases."""
import re
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

INPUTS = Path(__file__).with_name("inputs")
#: Only UCX's verbs transports may carry data. The other components would each open the device too, which takes time.
#: So does filling UCX's usual queues, which hold 74 MiB for each rank.
OVER_VERBS = ("--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any --mca btl self "
              "-x UCX_TLS=rc_verbs,ud_verbs,self -x UCX_IB_RX_QUEUE_LEN=256 -x UCX_IB_TX_BUFS_GROW=128")
#: Debian's OpenFOAM finds its settings only through the first. The second keeps each rank to one thread.
VARIABLES = {"WM_PROJECT_DIR": "/usr/share/openfoam", "OMP_NUM_THREADS": "1"}


def run_in(folder: Path, *commands: str) -> None:
    for command in commands:
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True, timeout=120)


def last_numbers(pattern: str, text: str) -> list[float]:
    matches = list(re.finditer(pattern, text))
    assert matches, f"{pattern} is not in:\n{text}"
    return [float(word) for group in matches[-1].groups() for word in group.split()]


def prepare_hpl(folder: Path) -> None:
    # Slim systems leave out /usr/share/doc, and with it Debian's example.
    shutil.copytree(INPUTS / "hpl", folder, dirs_exist_ok=True)


def result_of_hpl(folder: Path, _: str) -> list[float]:
    """It checks its own residuals."""
    report = (folder / "hpccoutf.txt").read_text()
    assert re.findall(r"\nSuccess=(.*)", report)[-1:] == ["1"] and "FAILED" not in report, report
    assert re.search(r"\|\|Ax-b\|\|.* PASSED", report), report
    return last_numbers(r"CommWorldProcs=(\d+)", report)


def prepare_lammps(folder: Path) -> None:
    shutil.copytree(INPUTS / "lammps", folder, dirs_exist_ok=True)


def result_of_lammps(_: Path, output: str) -> list[float]:
    """The atoms, temperature, energy and pressure after the last step."""
    return last_numbers(r"result: (.*)", output)


def prepare_gromacs(folder: Path) -> None:
    shutil.copytree(INPUTS / "gromacs", folder, dirs_exist_ok=True)
    run_in(folder, "gmx solvate -cs spc216 -box 3.72412 -p water.top -o water.gro",
           "gmx grompp -f water.mdp -c water.gro -p water.top -o water.tpr")


def result_of_gromacs(folder: Path, _: str) -> list[float]:
    """The mean energies: Lennard-Jones, Coulomb's two parts, potential and kinetic."""
    return last_numbers(r"Kinetic En\.\n(.*)", (folder / "water.log").read_text())


def prepare_openfoam(folder: Path) -> None:
    shutil.copytree(INPUTS / "openfoam", folder, dirs_exist_ok=True)
    run_in(folder, "blockMesh", "decomposePar")


def result_of_openfoam(_: Path, output: str) -> list[float]:
    """The mean and the largest Courant number of the last step, which follow from the whole velocity field."""
    return last_numbers(r"Time = 0.2\n\nCourant Number mean: (\S+) max: (\S+)", output)


@dataclass(frozen=True)
class Application:
    name: str
    #: Fills an empty folder with its input. It needs `VARIABLES`.
    prepare: Callable[[Path], None]
    #: Each of the 4 ranks runs it in that folder.
    command: str
    #: From the folder and the standard output.
    result: Callable[[Path, str], list[float]]
    #: The file, or None for the standard output, and the pattern of the seconds that it reports for its computation.
    timing: tuple[str | None, str] | None
    #: The same computation in one process, which needs no network.
    alone: str | None = None

    def seconds(self, folder: Path, output: str) -> float | None:
        if self.timing is None:
            return None
        file, pattern = self.timing
        return last_numbers(pattern, (folder / file).read_text() if file else output)[0]


MDRUN = "mdrun -deffnm water -nobackup -noconfout -pin off"
APPLICATIONS = [
    Application("HPL", prepare_hpl, "hpcc", result_of_hpl, ("hpccoutf.txt", r"HPL_time=(.*)")),
    Application("LAMMPS", prepare_lammps, "lmp -in melt.in", result_of_lammps, (None, r"Loop time of (\S+)"),
                "lmp -in melt.in"),
    Application("GROMACS", prepare_gromacs, f"gmx_mpi {MDRUN}", result_of_gromacs, ("water.log", r" Time: +\S+ +(\S+)"),
                f"gmx {MDRUN} -nt 1"),
    # It reports only whole seconds.
    Application("OpenFOAM", prepare_openfoam, "icoFoam -parallel", result_of_openfoam, None, "icoFoam"),
]
