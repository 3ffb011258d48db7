"""usage: verbs_exports.py LIBDIR INCLUDEDIR VERBS_MAP RDMACM_MAP FALLBACKS

A program does not start if one name of the system's libibverbs or librdmacm is missing from ours. This writes the
version scripts that export them all, and a weak definition of each that fails with EOPNOTSUPP in its own way.
"""
import re
import subprocess
import sys
from pathlib import Path


def exports_of(library: Path) -> dict[str, list[tuple[str, str]]]:
    """For each version, the names that have it by default, with nm's letter for their kind."""
    listing = subprocess.run(["nm", "-D", "--defined-only", library], check=True, capture_output=True, text=True).stdout
    versions: dict[str, list[tuple[str, str]]] = {}
    for _, kind, symbol in map(str.split, listing.splitlines()):
        name, _, version = symbol.partition("@@")
        if kind == "A":
            versions.setdefault(name, [])
        elif version:
            versions.setdefault(version, []).append((name, kind))
    return versions


def version_script(versions: dict[str, list[tuple[str, str]]]) -> str:
    nodes = [f"{version} {{ {''.join(f'{name}; ' for name, _ in names)}}};\n" for version, names in versions.items()]
    return "".join(nodes) + "UROCE_PRIVATE { local: *; };\n"


def fallback(name: str, kind: str, headers: str) -> str:
    if kind != "T":
        return f"[[gnu::weak]] long {name};\n"
    result = "-1" if name.startswith("r") else "EOPNOTSUPP"
    if re.search(rf"\*\s*{name}\s*\(", headers):
        result = "0"
    return f"[[gnu::weak]] long {name}() {{ errno = EOPNOTSUPP; return {result}; }}\n"


def main(libdir: Path, includedir: Path, verbs_map: Path, rdmacm_map: Path, fallbacks: Path) -> None:
    rdmacm = exports_of(libdir / "librdmacm.so")
    both = exports_of(libdir / "libibverbs.so") | rdmacm
    headers = "".join((includedir / name).read_text() for name in ("infiniband/verbs.h", "rdma/rdma_cma.h"))
    verbs_map.write_text(version_script(both))
    rdmacm_map.write_text(version_script({version: [] for version in rdmacm}))
    definitions = "".join(fallback(name, kind, headers) for names in both.values() for name, kind in names)
    fallbacks.write_text(f'#include <cerrno>\nextern "C" {{\n{definitions}}}\n')


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
