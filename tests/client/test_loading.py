"""Programs find the device however they are started and linked, or `uroce run` says why not."""
import errno
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.namespace import skip_unless_in_ci

SYSTEM_LIBRARIES = Path(subprocess.check_output(["pkg-config", "--variable=libdir", "libibverbs"], text=True).strip())
OPENER = """
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
int main(int count, char **words) {
  if (getenv("CLEAR")) clearenv();
  struct ibv_device **devices = ibv_get_device_list(NULL);
  int is_open = devices && devices[0] && ibv_open_device(devices[0]);
  printf("%s %s\\n", is_open ? devices[0]->name : "none", words[count - 1]);
}"""
STATIC_VERBS = "-Wl,-Bstatic -libverbs -lnl-route-3 -lnl-3"


def compile_c(output, source, options=""):
    subprocess.run(["gcc", "-xc", "-", "-xnone", "-o", output, *options.split()], input=source, text=True, check=True,
                   capture_output=True, cwd=output.parent)
    return output


def python(code):
    return ["/usr/bin/python3", "-Sc", f"from ctypes import *\nimport os\n{code}"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("loading")


@pytest.fixture(scope="module")
def opener(folder):
    return compile_c(folder / "opener", OPENER, "-libverbs")


@pytest.fixture(scope="module")
def static_opener(folder):
    return compile_c(folder / "static", OPENER, f"-static {STATIC_VERBS}")


@pytest.fixture(scope="module")
def launcher(folder):
    return compile_c(folder / "launcher", Path(__file__).with_name("launcher.c").read_text())


def assert_has_device(job):
    """Only a process that kept the job's variables is counted."""
    assert (job.stdout, job.stderr, job.processes) == ("uroce0 word\n", "", 1)


@pytest.mark.parametrize("call", ["execve", "execv", "execvp", "execvpe", "execl", "execlp", "execle", "fexecve",
                                  "execveat", "posix_spawn", "posix_spawnp", "system", "popen"])
def test_each_way_to_start_a_program_keeps_the_device_or_says_why_not(jobs, launcher, opener, static_opener, call):
    assert_has_device(jobs.run([launcher, call, opener]))
    assert "is statically linked" in jobs.run([launcher, call, static_opener]).stderr


@pytest.mark.parametrize("prefix", ["env -i", "env -i sh -c", "env -u LD_PRELOAD", "env LD_PRELOAD=libm.so.6",
                                    f"env LD_LIBRARY_PATH={SYSTEM_LIBRARIES}", "env CLEAR=1",
                                    "env UROCE_JOB=/other/host UROCE_SOCKET=/other/socket UROCE_CAPTURE=/other/file"])
def test_survives_a_changed_environment(jobs, opener, prefix):
    words = [f"{opener} word"] if prefix.endswith("-c") else [opener, "word"]
    assert_has_device(jobs.run([*prefix.split(), *words]))


def test_adds_only_its_own_variables(jobs):
    lines = jobs.run("env -i A=1 LD_PRELOAD=libm.so.6 ASAN_OPTIONS=verbosity=0 env").stdout.splitlines()
    others = dict(line.split("=", 1) for line in lines if not line.startswith("UROCE_"))
    assert [Path(path).name for path in others.pop("LD_PRELOAD").split(":")] == [
        "libm.so.6", "liburoce-redirect.so", "liburoce-verbs.so"]
    assert others == {"A": "1", "ASAN_OPTIONS": "verify_asan_link_order=0:verbosity=0"}
    assert jobs.run("env -i UROCE_JOB= env").stdout == "UROCE_JOB=\n"


@pytest.mark.parametrize("tag", ["--disable-new-dtags", "--enable-new-dtags"])
def test_survives_a_programs_own_copy_of_the_library(jobs, tmp_path, tag):
    shutil.copy(SYSTEM_LIBRARIES / "libibverbs.so.1", tmp_path)
    program = compile_c(tmp_path / "program", OPENER, f"-libverbs -Wl,{tag},-rpath,$ORIGIN")
    assert_has_device(jobs.run([program, "word"]))


@pytest.mark.parametrize("name", ["libibverbs.so", "libibverbs.so.1", f"{SYSTEM_LIBRARIES}/libibverbs.so.1",
                                  f"{SYSTEM_LIBRARIES}/librdmacm.so.1", "/no/such/libibverbs-0123abcd.so.1"])
def test_survives_dlopen(jobs, name):
    assert_has_device(jobs.run(python(f"""
lib = CDLL("{name}")
lib.ibv_get_device_list.restype, lib.ibv_get_device_name.restype = POINTER(POINTER(c_char)), c_char_p
lib.ibv_open_device.restype, device = c_void_p, lib.ibv_get_device_list(None)[0]
assert lib.ibv_open_device(device)
print(lib.ibv_get_device_name(device).decode(), "word")""")))


def test_dlopen_still_searches_the_callers_own_path(jobs, tmp_path):
    (tmp_path / "plugins").mkdir()
    compile_c(tmp_path / "plugins/libplugin.so", "", "-shared")
    for name in "libplugin.so", "$ORIGIN/plugins/libplugin.so":
        for flags in "RTLD_NOW", "RTLD_NOW | RTLD_DEEPBIND":
            source = f'#include <dlfcn.h>\nint main() {{ return !dlopen("{name}", {flags}); }}'
            jobs.run([compile_c(tmp_path / "program", source, "-Wl,--enable-new-dtags,-rpath,$ORIGIN/plugins")])


def test_a_release_that_uroce_has_never_seen_loads(jobs, tmp_path):
    (tmp_path / "map").write_text("""IBVERBS_1.1 { ibv_get_device_list; ibv_open_device; };
        IBVERBS_1.99 { ibv_new_call; }; IBVERBS_PRIVATE_999 { ibv_cmd_new_call; ibv_query_gid_type; };""")
    names = "ibv_get_device_list", "ibv_open_device", "ibv_new_call", "ibv_cmd_new_call", "ibv_query_gid_type"
    library = compile_c(tmp_path / "libibverbs.so.1", "".join(f"long {name}() {{ return 7; }}" for name in names),
                        "-shared -Wl,-soname,libibverbs.so.1,--version-script=map")
    vendor = compile_c(tmp_path / "libvendor.so",
                       "long ibv_cmd_new_call(); long vendor() { return ibv_cmd_new_call(); }",
                       f"-shared -fPIC -Wl,-z,now {library}")
    program = compile_c(tmp_path / "program", """
        long vendor(), ibv_new_call(); void **ibv_get_device_list(void *), *ibv_open_device(void *);
        int ibv_query_gid_type(void *, int, int, int *), printf(const char *, ...);
        int main() {
          int type = 0, error = ibv_query_gid_type(ibv_open_device(ibv_get_device_list(0)[0]), 1, 0, &type);
          printf("%ld %ld %d %d", vendor(), ibv_new_call(), error, type);
        }""", f"{vendor} {library} -Wl,-z,now,-rpath,$ORIGIN")
    job = jobs.run([program])
    assert (job.stdout, job.stderr) == ("7 7 0 1", "")


def test_a_program_of_2006_finds_the_device(jobs, tmp_path):
    """rdma-core's own IBVERBS_1.0 functions translate to the current ones, which are uroce's."""
    names = "ibv_get_device_list", "ibv_get_device_name", "ibv_open_device"
    source = "".join(f'void **{name}(void *); __asm__(".symver {name},{name}@IBVERBS_1.0");' for name in names) + """
        int printf(const char *, ...);
        int main() {
          void *device = ibv_get_device_list(0)[0];
          return !ibv_open_device(device) || printf("%s word\\n", ibv_get_device_name(device)) < 0;
        }"""
    assert_has_device(jobs.run([compile_c(tmp_path / "program", source, "-libverbs")]))


def test_vendors_find_no_device_of_theirs_and_unknown_calls_fail(jobs):
    job = jobs.run(["/usr/bin/python3", Path(__file__).with_name("vendor_calls.py"), SYSTEM_LIBRARIES])
    assert json.loads(job.stdout) == {"mlx5": False, "efa": errno.EOPNOTSUPP, "number": errno.EOPNOTSUPP,
                                      "pointer": [None, errno.EOPNOTSUPP]}


def test_says_that_a_static_program_has_no_device(jobs, static_opener):
    job = jobs.run([static_opener, "word"])
    assert job.stdout == "none word\n" and f"the device was lost: {static_opener} is statically linked" in job.stderr


def test_a_static_tool_passes_the_device_on(jobs, opener):
    assert_has_device(jobs.run(["busybox", "env", opener, "word"]))


def test_says_that_libibverbs_is_linked_in(jobs, tmp_path):
    job = jobs.run([compile_c(tmp_path / "linked", OPENER, f"{STATIC_VERBS} -Wl,-Bdynamic"), "word"])
    assert job.stdout == "none word\n" and "linked asked the kernel for RDMA devices" in job.stderr


def test_says_that_a_library_was_bound_past_it(jobs, tmp_path):
    plugin = compile_c(tmp_path / "plugin.so", OPENER, "-shared -fPIC -libverbs")
    assert "plugin.so was opened with RTLD_DEEPBIND" in jobs.run(python(f"CDLL('{plugin}', os.RTLD_DEEPBIND)")).stderr
    assert jobs.run(python("CDLL('libz.so.1', os.RTLD_DEEPBIND)")).stderr == ""
    call = f"CDLL('{plugin}', os.RTLD_DEEPBIND).main(1, byref(c_char_p(b'word')))"
    assert_has_device(jobs.run(["env", f"LD_PRELOAD={plugin}", *python(call)]))


@pytest.mark.parametrize("mode", [0o4755, 0o2755])
def test_says_that_a_setuid_program_has_no_device(jobs, opener, tmp_path, mode):
    if os.geteuid() != 0 or os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        skip_unless_in_ci("making a setuid program needs root, and a file system that allows it")
    program = Path(shutil.copy(opener, tmp_path))
    os.chown(program, 54321, 54321)
    program.chmod(mode)
    for prefix in [], ["env"]:
        job = jobs.run([*prefix, program, "word"])
        assert job.stdout == "none word\n" and f"the device was lost: {program} is setuid" in job.stderr
    assert_has_device(jobs.run(["setpriv", "--no-new-privs", program, "word"]))
