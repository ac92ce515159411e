import pytest

from rlm import Agent, tool
from rlm.events import KernelRestored
from tests.support import Replies, wait_until


class Office:
    """One long-lived session with gated tools, whose surroundings each test sets."""

    MORTAL = (
        "import os, threading, time\n"
        "def die():\n"
        "    while not os.path.exists('die'): time.sleep(0.01)\n"
        "    os.remove('die'); os._exit(1)\n"
        "threading.Thread(target=die).start()\n"
    )

    def __init__(self, out):
        self.replies, self.out = Replies(), out
        self.reset()

        def send(to: str, idempotency_key: str = ""):
            self.sent.append(to)
            self.keys.append(idempotency_key)
            return self.outcome(to)

        def post(entry: str, idempotency_key: str = ""):
            return send(entry, idempotency_key)

        self.agent = Agent(
            self.replies.model,
            tools=[
                tool(send, approval=True, effect=True),
                tool(post, effect=True, reconcile=lambda action: self.reconcile(action)),
            ],
            on_request=self._on_request,
            on_event=lambda event: self.on_event(event),
            out=out,
        )
        self.session = self.agent.session()

    def reset(self):
        self.sent, self.keys, self.asked = [], [], []
        self.outcome = lambda to: f"receipt for {to}"
        self.person = self.reconcile = self.on_event = lambda _: None

    def _on_request(self, pending):
        self.asked.append(pending)
        return self.person(pending)

    def run(self, *codes, **options):
        self.replies.code(*codes)
        return self.session.run("Do the work.", **options)

    def kill_kernel(self):
        """From a tool or a callback of a step that began with `MORTAL`. Returns once it is replaced."""
        journal = self.session._session.journal
        known = len(journal.of(KernelRestored))
        (self.session._session.folder.kernel.workspace / "die").touch()
        wait_until(lambda: len(journal.of(KernelRestored)) > known)

    def told(self, call=-1):
        return self.replies.told(call)

    def journal_length(self):
        return len(self.session._session.journal.events)


@pytest.fixture(scope="package")
def _office(tmp_path_factory):
    office = Office(tmp_path_factory.mktemp("out"))
    with office.session:
        yield office


@pytest.fixture
def office(_office):
    _office.reset()
    return _office
