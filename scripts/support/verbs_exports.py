"""usage: verbs_exports.py EXPORTS VERSION_SCRIPT FALLBACKS

Writes the version script for the functions in EXPORTS, and a weak definition of each that fails with EOPNOTSUPP.
"""
import sys
from pathlib import Path


def read_versions(exports: Path) -> dict[str, list[str]]:
    versions: dict[str, list[str]] = {}
    names: list[str] = []
    for line in exports.read_text().splitlines():
        if line.startswith(" "):
            names += line.split()
        elif line and not line.startswith("#"):
            names = versions[line] = []
    return versions


def version_script(versions: dict[str, list[str]]) -> str:
    """C names that are not listed get no version. So ibv_query_gid_type serves every release's private version."""
    nodes = [f"{version} {{ {''.join(name.lstrip('*-') + '; ' for name in names)}}};\n"
             for version, names in versions.items()]
    return "".join(nodes) + "UROCE_PRIVATE { local: _Z*; };\n"


def fallback(version: str, name: str) -> str:
    result = "0" if name[0] == "*" else "-1" if name[0] == "-" or version.startswith("RDMACM") else "EOPNOTSUPP"
    return f"[[gnu::weak]] long {name.lstrip('*-')}() {{ errno = EOPNOTSUPP; return {result}; }}\n"


def main(exports: Path, script: Path, fallbacks: Path) -> None:
    versions = read_versions(exports)
    script.write_text(version_script(versions))
    definitions = "".join(fallback(version, name) for version, names in versions.items() for name in names)
    fallbacks.write_text(f'#include <cerrno>\nextern "C" {{\n{definitions}}}\n')


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
