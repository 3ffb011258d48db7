"""usage: check_includes.py STAMP DEPFILE FOLDER:MODULE,MODULE...

Fails if a file in a FOLDER includes a header of any module but those listed for it.
"""
import re
import sys
from pathlib import Path


def main(stamp: Path, depfile: Path, rules: list[str]) -> None:
    read: list[Path] = []
    errors = []
    for rule in rules:
        folder, _, modules = rule.rpartition(":")
        files = sorted(Path(folder).glob("*.[ch]pp"))
        read += [Path(folder), *files]
        for file in files:
            for match in re.finditer(r'^#include (?:<uroce/|"\.\./)([^/]+)/', file.read_text(), re.MULTILINE):
                if match[1] not in modules.split(","):
                    errors.append(f"{file}: includes the module {match[1]}, which its meson.build does not use")
    if errors:
        sys.exit("\n".join(errors))
    depfile.write_text(f"{stamp}: " + " ".join(str(path).replace(" ", "\\ ") for path in read) + "\n")
    if not stamp.exists():  # a newer stamp would link the programs again
        stamp.touch()


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
