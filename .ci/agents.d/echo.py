"""Stands in for the service, and answers every moment with its name. That shows which answers reach a model."""

import json
import threading
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingUnixStreamServer


def word(moment: str) -> str:
    return f"heard-at-{moment}"


class Handler(StreamRequestHandler):
    def handle(self) -> None:
        moment = json.loads(self.rfile.readline())["request"].get("ask", {}).get("moment", {}).get("moment")
        context = f"[backstory memory] {word(moment)}\n[/backstory memory]"
        answer = {"ok": {"context": context}} if moment else {"ok": None}
        self.wfile.write(json.dumps(answer).encode() + b"\n")


def serve(state: Path) -> None:
    state.mkdir(mode=0o700)
    server = ThreadingUnixStreamServer(str(state / "service.sock"), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
