"""An audit that outlives its processes: plan, confirm, save files, wait, be killed, and send once.

    python examples/staged_audit.py

The report goes to a server that this script starts on loopback. With RLM_MODEL set, that model does
the work. Without it a fixed script stands in, which shows the mechanics and nothing about accuracy.
"""

import http.server
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import threading
import urllib.request
from pathlib import Path

import pandas as pd

from rlm import Agent, tool
from rlm.testing import ScriptedModel, step

TASK = (
    "Find the payments over 5,000. Save them as findings.csv, with a report.html, "
    "then send a one-line summary to audit@example.com. Answer with their total."
)
LEDGER = pd.DataFrame(
    {
        "id": ["P-1", "P-2", "P-3", "P-4"],
        "vendor": ["Acme", "=SUM(A1:A9)", "Birch & <Sons>", "Acme"],
        "amount": [120.50, 7400.00, 5100.25, 4999.99],
    }
)
SCRIPT = [
    "1. Select the payments over 5,000.\n2. Save findings.csv and report.html.\n3. Send the summary.",
    step("""
        findings = ledger[ledger["amount"] > 5000]
        total = findings["amount"].sum()
        save(findings, "findings.csv")
        save({"Total": f"{total:,.2f}", "Payments over 5,000": findings}, "report.html")
    """),
    step('receipt = send_report("audit@example.com", f"{len(findings)} payments, {total:,.2f} in all")'),
    step("final(total)"),
]


def send_report(to: str, summary: str, idempotency_key: str) -> str:
    """Send the audit's summary. Returns a receipt."""
    body = json.dumps({"to": to, "summary": summary}).encode()
    request = urllib.request.Request(os.environ["REPORT_URL"], body, {"Idempotency-Key": idempotency_key})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as response:
        return response.read().decode()


def next_in_script(messages):
    """By the replies so far, since each process has a model of its own."""
    return SCRIPT[sum(message.role == "assistant" for message in messages)]


def make_agent(**options):
    return Agent(
        os.environ.get("RLM_MODEL") or ScriptedModel(next_in_script),
        output=float,
        tools=[tool(send_report, approval=True, effect=True)],
        plan_first=True,
        deliverables=["findings.csv", "report.html"],
        **options,
    )


agent = make_agent()  # At the top level, so that later commands can import it.


def confirm_and_walk_away(request_id, asked):
    def nobody_answers(pending):
        asked.set()
        threading.Event().wait()

    make_agent(on_request=nobody_answers).resume(request_id, approve=True)


def start_mailbox():
    received = []

    class Mailbox(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f"message-{len(received)}".encode())

        def log_message(self, *_):
            pass

    server = http.server.HTTPServer(("127.0.0.1", 0), Mailbox)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ["REPORT_URL"] = f"http://127.0.0.1:{server.server_port}"
    return received


def rlm(*arguments):
    print(f"\n$ rlm {' '.join(arguments)}", flush=True)
    subprocess.run([sys.executable, "-m", "rlm", *arguments], stdin=subprocess.DEVNULL, check=False)


def main():
    received, out = start_mailbox(), Path(sys.argv[1] if sys.argv[1:] else tempfile.mkdtemp(prefix="audit-"))
    run = agent.start(TASK, {"ledger": LEDGER}, out=out)
    plan = run.wait().pending
    print(f"Process {run.pid} wrote this plan and ended:\n{plan.text}")

    processes = multiprocessing.get_context("spawn")
    asked = processes.Event()
    host = processes.Process(target=confirm_and_walk_away, args=(plan.id, asked))
    host.start()
    while host.is_alive() and not asked.wait(0.1):
        pass
    host.kill()
    host.join()
    print(f"\nProcess {host.pid} confirmed it, did the work, asked to send, and was killed.")
    rlm("ls")
    if (send := run.wait().pending) is None:
        sys.exit("The run did not get as far as asking to send.")
    print(f"Sent so far: {received}")

    rlm("approve", send.id, "--quiet")
    rlm("approve", send.id, "--quiet")  # Refused: an approval is good for one call.
    print(f"\nSent: {received}\nIn {out}: {sorted(path.name for path in out.iterdir())}")
    return 0 if len(received) == 1 and run.wait().answered else 1


if __name__ == "__main__":
    sys.exit(main())
