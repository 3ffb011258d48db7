"""usage: merge_units.py BUILD UNIT...

Merges translation units of a build into a few, in BUILD/merged with their own compile_commands.json, and prints their
paths. clang-tidy spends most of its time in library headers, and so reads them only a few times. The price is that
files in one namespace cannot reuse a private name.
"""
import json
import shlex
import shutil
import sys
from collections import defaultdict
from pathlib import Path

#: Each program has one of these.
ENTRY_POINTS = "main", "LLVMFuzzerTestOneInput"
#: Targets that declare the same names as others do.
APART = {"wire_test.p": "wire", "write_frames.p": "wire", "base_test.p": "wire", "capture_test.p": "wire",
         "udp_test.p": "wire", "control_test.p": "control", "bench_test.p": "control",
         "simulation_test.p": "simulation", "liburoce-redirect.so.p": "redirect", "load_peer.p": "dma_buf",
         "dma_buf_verbs.p": "dma_buf"}


def group_of(unit: Path) -> str:
    target = unit.parent.name
    if target in APART:
        return APART[target]
    if target.endswith(".a.p"):
        return "libraries"
    return "tests" if target.endswith("_test.p") else "programs"


def main(build: Path, units: list[Path]) -> None:
    commands = {(build / entry["file"]).resolve(): shlex.split(entry["command"])
                for entry in json.loads((build / "compile_commands.json").read_text())}
    groups: dict[str, list[Path]] = defaultdict(list)
    for unit in units:
        groups[group_of(unit)].append(unit.resolve())

    folder = build / "merged"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    database = []
    for name, members in groups.items():
        source = folder / f"{name}.cpp"
        source.write_text("".join(
            "".join(f"#undef {entry}\n#define {entry} {entry}_{number}\n" for entry in ENTRY_POINTS)
            + f'#include "{unit}"\n' for number, unit in enumerate(members)))
        flags = dict.fromkeys(flag for unit in members for flag in commands[unit]
                              if flag.startswith(("-I", "-isystem", "-D", "-std", "-m")))
        database.append({"directory": str(build), "file": str(source), "arguments": ["c++", *flags, str(source)]})
        print(source)
    (folder / "compile_commands.json").write_text(json.dumps(database))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), [Path(name) for name in sys.argv[2:]])
