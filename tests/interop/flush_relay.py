"""Repeats each FLUSH on an interface with the ICRC that Soft-RoCE expects: flush_relay.py INTERFACE

Soft-RoCE takes a FLUSH's transport headers for its payload as well, so its ICRC covers them twice.
"""
import socket
import sys
import zlib

ALL_PROTOCOLS, ROCE_PORT, FLUSH, HEADER_BYTES = 3, (4791).to_bytes(2, "big"), 0x1C, 12 + 4 + 16

with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as link:
    link.bind((sys.argv[1], ALL_PROTOCOLS))
    link.settimeout(120)
    print("relaying", flush=True)
    while frame := link.recv(9000):
        front, headers, icrc = frame[:-4 - HEADER_BYTES], frame[-4 - HEADER_BYTES:-4], frame[-4:]
        if front[-6:-4] == ROCE_PORT and headers[0] == FLUSH:
            link.send(front + headers + zlib.crc32(headers, int.from_bytes(icrc, "little")).to_bytes(4, "little"))
