"""A device made of the Python package's peer, on a sim link. A planted fault is an edit of that package's source."""
import os
import select
import sys
import threading
import types

QP, RKEY, BASE, SIZE = 0x100, 0x1234, 0x10000000, 1 << 16
TICK_NS = 5000
# Puts a question to the model, and exits with its answer, or when its own input ends.
ASK = """
rm -f told
echo "$1" $(env | grep ^CONFORM_) >ask
until [[ -s told ]]; do
  read -r -t 0.002
  (($? > 128)) || exit 2
done
exit "$(<told)"
"""


def load_package(folder, edit=None):
    """`edit` is a module's name, a text that it holds once, and what replaces that."""
    modules = {}
    for name in "frame", "responder", "requester", "link":
        source = (folder / f"{name}.py").read_text().replace("from .frame", "from planted_frame")
        if edit and edit[0] == name:
            assert source.count(edit[1]) == 1, edit
            source = source.replace(edit[1], edit[2])
        sys.modules[f"planted_{name}"] = modules[name] = types.ModuleType(f"planted_{name}")
        exec(source, vars(modules[name]))
    return types.SimpleNamespace(**modules)


class ModelDevice(threading.Thread):
    """Its commands reach it through a named pipe."""

    def __init__(self, package, folder):
        super().__init__(daemon=True)
        self.package, self.folder = package, folder
        self.responder = self.requester = None
        self.memory = bytearray(SIZE)
        self.link = package.link.SimLink(folder / "roce.sock")
        os.mkfifo(folder / "ask")
        self.questions = os.open(folder / "ask", os.O_RDWR)
        self.is_asked = False
        self.is_wanted = True

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.is_wanted = False
        self.join()
        self.link.close()
        os.close(self.questions)

        (self.folder / "ask").unlink()

    @property
    def options(self):
        (self.folder / "ask.sh").write_text(ASK)

        def ask(word):
            return f"cd {self.folder}; bash ask.sh {word}"
        ready = (f"ready psn=$CONFORM_PSN rkey={RKEY} remote-address={BASE} length={SIZE} "
                 "read-only=1@0 write-only=2@0 receives=8")
        return ["192.0.2.1", "--link", f"sim:{self.folder}/roce.sock", "--peer-mac", "02:00:00:00:00:01",
                "--peer-qp", QP, "--reset", f"{ask('reset')}; echo {ready}", "--timeout", 5,
                "--start", ask("start"), "--supports", "write,send,read,atomic,immediate,cnp",
                "--memory", f"{ask('dump')}; cat memory"]

    def run(self):
        now, frames = 0, []
        while self.is_wanted:
            now += TICK_NS
            arrived, frames = self.link.exchange(now, frames), []
            for frame in arrived:
                if self.requester:
                    self.requester.receive(frame, now)
                elif self.responder:
                    frames += self.responder.receive(frame)
            if select.select([self.questions], [], [], 0)[0]:
                word, *variables = os.read(self.questions, 4096).decode().split()
                self.is_asked = True
                getattr(self, f"on_{word}")(dict(one.removeprefix("CONFORM_").split("=") for one in variables))
            if self.requester:
                frames += self.requester.poll(now)
                if self.requester.is_done:
                    self.answer(1 if self.requester.error else 0)

    def answer(self, status):
        if self.is_asked:
            (self.folder / "told").write_text(str(status))
        self.is_asked = False

    def on_reset(self, asked):
        region = self.package.responder.Region
        regions = [region(RKEY, BASE, self.memory), region(1, 0, bytearray(64), "r"), region(2, 0, bytearray(64), "w")]
        self.requester = None
        self.responder = self.package.responder.Responder(
            QP, int(asked["TESTER_QP"]), regions, int(asked["PSN"]), int(asked["MTU"]), asked["TRANSPORT"] == "uc", 8)
        self.answer(0)

    def on_dump(self, _):
        (self.folder / "memory").write_bytes(self.memory)
        self.answer(0)

    def on_start(self, asked):
        address = self.package.frame.Address
        number = {name: int(value) for name, value in asked.items() if value.isdigit()}
        self.requester = peer = self.package.requester.Requester(
            QP, number["TESTER_QP"], address(asked["DEVICE_IP"]), address(asked["TESTER_IP"], "02:00:c0:00:02:02"),
            number["PSN"], number["MTU"], asked["TRANSPORT"] == "uc", 4096 << number["ACK_TIMEOUT"], number["RETRIES"],
            number["RNR_RETRIES"], number["READS"])
        data, far = bytes(at % 251 for at in range(number["SIZE"])), (number["REMOTE_ADDRESS"], number["RKEY"])
        post = {"write": lambda: peer.write(data, *far), "write-imm": lambda: peer.write(data, *far, 1),
                "send": lambda: peer.send(data), "read": lambda: peer.read(len(data), *far),
                "fetch-add": lambda: peer.atomic(*far, 1)}[asked["OPERATION"]]
        for _ in range(number["COUNT"]):
            post()
