from wireproof_conformance.engine import Session, Suite, TargetLost
from wireproof_protos.dialing import dial
from wireproof_protos.errors import InputError

SECRET = "hunter2-hunter2"


class ToySession(Session):
    def greet(self):
        self.run.redactor.hide(SECRET.encode())
        try:
            self.ask("PING")
        except TargetLost as lost:
            raise InputError(str(lost)) from None

    def ask(self, line):
        self.run.transcript.sent(line)
        try:
            with dial(self.run.target.address, self.run.timeout) as connection:
                connection.sendall(line.encode() + b"\n")
                answer = connection.makefile().readline().strip()
        except OSError:
            answer = ""
        if not answer:
            raise TargetLost(self.run.target.died(within=5) or "no answer")
        self.run.transcript.received(answer)
        return answer


SUITE = Suite(
    name="toy",
    title="Toy store",
    scope="Covers little.",
    areas={"TOY-NET": "Network", "TOY-KEY": "Keys"},
    checks=(f"{__package__}.checks",),
    session=ToySession,
    timeout=60,
)
