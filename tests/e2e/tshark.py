"""Wireshark's reading of a capture."""
import subprocess


def fields(path, *names):
    """For each frame, a dictionary of those of the fields that it has, as text."""
    command = ["tshark", "-n", "-r", str(path), "-o", "ip.check_checksum:TRUE", "-T", "fields", "-E", "occurrence=f"]
    output = subprocess.check_output(command + [f"-e{name}" for name in names], text=True)
    return [{name: value for name, value in zip(names, line.split("\t")) if value} for line in output.splitlines()]
