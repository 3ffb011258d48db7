"""A peer with fixed QPs that speaks no ARP. Scapy builds its frames and their ICRCs."""
import socket
import struct
from types import SimpleNamespace

from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

import icrc

MAC = "02:00:00:00:00:02"
BASE, RKEY = 0x10000000, 0x1234
SEND, SEND_IMMEDIATE, WRITE, WRITE_IMMEDIATE, READ, FETCH_ADD, FLUSH = 0x04, 0x05, 0x0A, 0x0B, 0x0C, 0x14, 0x1C
UC, UD = 0x20, 0x60
SEQUENCE_NAK, INVALID_NAK, ACCESS_NAK = 0x60, 0x61, 0x62


def reth(length, address=BASE, rkey=RKEY):
    return struct.pack(">QII", address, rkey, length)


class Fpga:
    def __init__(self, namespace, interface, daemon_mac):
        self.daemon_mac = daemon_mac
        self.socket = namespace.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        self.socket.bind((interface, 0x0800))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def frame(self, opcode, psn, body, qp=0x100, source="192.0.2.2", mac=MAC, port=4791, **bth):
        pad = -len(body) % 4
        return bytes(Ether(src=mac, dst=self.daemon_mac) / IP(src=source, dst="192.0.2.1", flags="DF")
                     / UDP(sport=49152, dport=port, chksum=0)
                     / BTH(opcode=opcode, psn=psn, dqpn=qp, ackreq=opcode < UC, padcount=pad, **bth)
                     / (body + bytes(pad)))

    def send(self, *arguments, **options):
        self.socket.send(self.frame(*arguments, **options))

    def answer(self):
        frame = self.socket.recv(5000)
        assert icrc.icrc_ok(frame)
        return SimpleNamespace(mac=frame[:6].hex(":"), opcode=frame[42], qp=int.from_bytes(frame[47:50], "big"),
                               psn=int.from_bytes(frame[51:54], "big"), syndrome=frame[54], data=frame[58:-4])

    def ask(self, *arguments, **options):
        self.send(*arguments, **options)
        return self.answer()

    def acked(self, opcode, psn, body, **options):
        answer = self.ask(opcode, psn, body, **options)
        assert (answer.psn, answer.syndrome < 0x20) == (psn, True), answer
        return answer

    def write(self, psn, data, address=BASE, **options):
        return self.acked(WRITE, psn, reth(len(data), address) + data, **options)

    def read(self, psn, length, address=BASE, **options):
        return self.acked(READ, psn, reth(length, address), **options).data[:length]
