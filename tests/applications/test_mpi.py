"""MPI falls back to TCP or shared memory in silence, so each job must also move a minimum of bytes over uroce."""
import pytest

from mpi_applications import APPLICATIONS, OVER_VERBS, VARIABLES

OPEN_MPI = f"mpirun --allow-run-as-root --oversubscribe --bind-to none -n 4 {OVER_VERBS}"


@pytest.mark.parametrize("application", APPLICATIONS, ids=lambda application: application.name)
def test_application(jobs, home, monkeypatch, application):
    for name, value in VARIABLES.items():
        monkeypatch.setenv(name, value)
    application.prepare(home)
    job = jobs.run(f"{OPEN_MPI} {application.command}", ["--require-rdma=10MiB"])
    result = application.result(home, job.stdout)
    assert job.processes >= 4 and job.counters["rx_bytes"] > 10 * 2**20
    if application.alone:
        alone = jobs.run(["env", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self", *application.alone.split()])
        # Sums in another order round differently, and GROMACS has single precision.
        assert result == pytest.approx(application.result(home, alone.stdout), rel=2e-4)


def check_mpich(jobs, mpiexec, program):
    job = jobs.run([mpiexec, "-n", 4, program], ["--require-rdma=6MiB"])
    assert job.stdout.count("is right") == 4 and job.processes >= 4


@pytest.fixture
def no_shared_memory(monkeypatch):
    monkeypatch.setenv("MPIR_CVAR_NOLOCAL", "1")
    monkeypatch.setenv("UCX_TLS", "rc_verbs,ud_verbs,self")


def test_debians_mpich(jobs, compiled, no_shared_memory):
    check_mpich(jobs, "mpiexec.mpich", compiled("mpicc.mpich", "mpi_operations.c"))


@pytest.mark.parametrize("network", ["ucx", "ofi"])
def test_conda_forges_mpich(jobs, compiled, no_shared_memory, conda, monkeypatch, network):
    monkeypatch.setenv("MPIR_CVAR_CH4_NETMOD", network)
    monkeypatch.setenv("FI_PROVIDER", "verbs;ofi_rxm")
    program = compiled("gcc", "mpi_operations.c", f"-I{conda}/include", f"-L{conda}/lib", "-lmpi",
                       f"-Wl,-rpath,{conda}/lib")
    check_mpich(jobs, conda / "bin/mpiexec", program)
