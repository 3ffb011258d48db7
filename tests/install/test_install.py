"""Each kind of installation, used from a folder far from the checkout and with a bare environment."""
import json
import os
import shutil
import subprocess

import pytest

from support.program import Program


def output_of(*command, **options):
    return Program(command[0])(*command[1:], timeout=600, **options).stdout


@pytest.fixture(scope="module")
def packages(project, build, tmp_path_factory):
    made = output_of(project / "packaging/make-packages", build, tmp_path_factory.mktemp("packages"))
    return dict(zip(("deb", "archive"), made.splitlines()))


@pytest.fixture(scope="module")
def prefixes(build, packages, tmp_path_factory):
    """All are moved from where they were meant to go, into a folder with a space in its name."""
    staged, deb, archive = (tmp_path_factory.mktemp(name) for name in ("staged", "deb", "un packed"))
    output_of("meson", "install", "-C", build, "--no-rebuild", "--destdir", staged)
    output_of("dpkg-deb", "--extract", packages["deb"], deb)
    output_of("tar", "-xf", packages["archive"], "-C", archive)
    return {"meson": staged / "usr/local", "deb": deb / "usr", "archive": next(archive.iterdir())}


@pytest.fixture
def bare(link_folder, tmp_path):
    return {"cwd": tmp_path, "env": {"PATH": "/usr/bin", "UROCE_RUNTIME_DIR": str(link_folder)}}


@pytest.fixture(params=["meson", "deb", "archive"])
def prefix(request, prefixes):
    return prefixes[request.param]


def test_the_demo_runs(prefix, bare):
    assert "RC WRITE First" in output_of(prefix / "bin/uroce", "demo", **bare)


def test_a_verbs_program_finds_the_device(prefix, bare):
    assert "uroce0" in output_of(prefix / "bin/uroce", "run", "--private", "--", "ibv_devinfo", **bare)


def test_a_lesson_runs(prefix, bare):
    assert "ICRC" in output_of(prefix / "bin/uroce", "learn", 1, **bare)


def test_the_samples_are_usable(prefix, bare):
    samples = prefix / "share/uroce"
    captures = sorted(samples.glob("captures/*.pcap"))
    assert len(captures) > 3
    for capture in captures:
        assert json.loads(output_of(prefix / "bin/uroce", "check", capture, "--json", **bare))["frames"] > 0
    report = output_of(prefix / "bin/uroce", "traffic", samples / "config/scenarios/ets.toml", "--json", **bare)
    assert json.loads(report)["flows"]


def test_nothing_names_the_checkout(prefix, project):
    assert Program("grep")("-rlF", project, prefix, status=1).stdout == ""


def test_the_archive_needs_only_the_language_runtimes(prefixes):
    root = prefixes["archive"]
    for file in root / "bin/uroce", *root.glob("lib/uroce/verbs/*.so*"):
        found = [line.strip().split(" => ") for line in output_of("ldd", file).splitlines() if " => " in line]
        outside = {name.split(".")[0] for name, path in found if not path.startswith(str(root))}
        assert outside <= {"libc", "libm", "libstdc++", "libgcc_s"}, file


def test_the_package_names_what_dpdk_loads_by_itself(packages):
    needs = output_of("dpkg-deb", "--field", packages["deb"], "Depends")
    assert "librte-net-memif23" in needs
    output_of("dpkg-checkbuilddeps", "-I", "-d", needs.strip(), "/dev/null")


def test_the_example_builds_with_pkg_config_alone(prefixes, bare):
    root = prefixes["deb"]
    search = {"PKG_CONFIG_PATH": str(root / "lib/pkgconfig")}
    flags = output_of("pkg-config", "--cflags", "--libs", "uroce", env=os.environ | search).split()
    shutil.copy(root / "share/uroce/examples/hello.cpp", bare["cwd"])
    output_of("g++", "hello.cpp", "-o", "hello", *flags, **bare)
    hello = Program(bare["cwd"] / "hello")
    with hello.start("serve", **bare) as server:
        hello("write", **bare)
        assert server.finish().stdout == "Hello over RDMA\n"


def test_the_daemon_accepts_its_example_and_its_unit_names_it(prefixes, bare):
    root = prefixes["deb"]
    assert "ExecStart=uroced --config" in (root / "lib/systemd/system/uroced.service").read_text()
    output_of(root / "bin/uroced", "--check", "--config", root / "share/uroce/config/no-nic.toml", **bare)


@pytest.mark.parametrize("name, words", [("uroce", ["bench write", "--recovery", "craft"]), ("uroced", ["--config"])])
def test_the_manual_page_is_well_formed(prefixes, name, words):
    page = prefixes["meson"] / f"share/man/man1/{name}.1"
    shown = Program("groff")("-man", "-ww", "-Tascii", "-P-cbou", page)
    assert shown.stderr == ""
    assert [word for word in words if word not in shown.stdout] == []


@pytest.mark.parametrize("typed, offered", [
    ("uroce de", ["demo", "decode"]),
    ("uroce bench w", ["write"]),
    ("uroce bench write --reco", ["--recovery"]),
    ("uroced --conf", ["--config"]),
    ("uroce run -- ls --", []),
])
def test_completion(prefixes, typed, offered):
    root = prefixes["deb"]
    script = f"""source {root}/share/bash-completion/completions/uroce
        COMP_WORDS=({typed}) COMP_CWORD={typed.count(" ")}; _uroce {typed.split()[0]}; echo "${{COMPREPLY[@]}}" """
    shown = subprocess.check_output(["bash", "-c", script], env={"PATH": f"{root / 'bin'}:/usr/bin"}, text=True)
    assert sorted(shown.split()) == sorted(offered)
