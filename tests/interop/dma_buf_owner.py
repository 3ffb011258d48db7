"""Runs in the guest: makes udmabufs, and hands the latest over at the socket that it is given.

It takes requests, one a line: "new" makes a buffer, "load FILE" fills it, and "save FILE" copies it out. It uses the
memfd behind the buffer, so it shares no mapping with uroce. After each request it prints how many it has done.
"""
import fcntl
import os
import select
import socket
import struct
import sys

SIZE = 1 << 18
UDMABUF_CREATE = 0x40187542


def make_buffer():
    pages = os.memfd_create("pages", os.MFD_ALLOW_SEALING)
    os.ftruncate(pages, SIZE)
    fcntl.fcntl(pages, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
    with open("/dev/udmabuf", "rb+", buffering=0) as device:
        return pages, fcntl.ioctl(device, UDMABUF_CREATE, bytearray(struct.pack("IIQQ", pages, 0, 0, SIZE)))


def main():
    pages, dma_buf = make_buffer()
    server = socket.create_server(sys.argv[1], family=socket.AF_UNIX)
    done = 0
    print("ready", flush=True)
    while True:
        if server in select.select([server, sys.stdin], [], [])[0]:
            with server.accept()[0] as daemon:
                socket.send_fds(daemon, [b"."], [dma_buf])
            continue
        match input().split():
            case ["new"]:
                pages, dma_buf = make_buffer()
            case ["load", name]:
                with open(name, "rb") as file:
                    os.pwrite(pages, file.read(), 0)
            case ["save", name]:
                with open(name, "wb") as file:
                    file.write(os.pread(pages, SIZE, 0))
        done += 1
        print(f"done {done}.", flush=True)


if __name__ == "__main__":
    main()
