"""A full disk, an unreadable file and exhausted watches. Runs as root of its own user and mount namespaces."""

import os
import subprocess
from pathlib import Path

from machine import Machine, check, eventually, machine

os.environ["HF_HUB_OFFLINE"] = "1"


def reports(here: Machine, words: str) -> bool:
    done = here.run("backstory", "status")
    return words in done.stdout + done.stderr


def finds(here: Machine, word: str) -> bool:
    return here.run("backstory", "search", "--mode", "text", word).returncode == 0


with machine() as here:
    here.env["BACKSTORY_VECTORS_ENABLED"] = "false"
    here.state.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", here.state], check=True)
    here.session(("user", "stored before: aardvark"))
    here.json("index")
    ballast = here.state / "ballast"
    subprocess.run(["dd", "if=/dev/zero", f"of={ballast}", "bs=4k"], capture_output=True, check=False)
    here.session(("user", "stored after: bandicoot " + os.urandom(50_000).hex(" ", 4)))
    eventually("a full disk is reported", lambda: reports(here, "is full"))
    check("search answers meanwhile", finds(here, "aardvark"))
    ballast.unlink()
    eventually("capture resumes once there is room", lambda: finds(here, "bandicoot") and not reports(here, "is full"))
    check("nothing is stored twice", len(here.json("search", "--mode", "text", "stored")) == 2)

with machine() as here:
    locked = here.session(("user", "behind a locked door: capybara"))
    locked.chmod(0)
    here.run("setpriv", "--bounding-set=-all", "--inh-caps=-all", "backstory", "service", "start")
    eventually("an unreadable file is reported", lambda: reports(here, f"cannot read {locked}"))
    locked.chmod(0o600)
    eventually("it is read once it can be", lambda: finds(here, "capybara") and not reports(here, "cannot read"))

with machine() as here:
    Path("/proc/sys/user/max_inotify_watches").write_text("0")
    eventually("exhausted watches are reported", lambda: reports(here, "max_user_watches"))
    here.session(("user", "found by polling: dugong"))
    eventually("new lines are still found", lambda: finds(here, "dugong"))
    Path("/proc/sys/user/max_inotify_watches").write_text("100")
    eventually("watching resumes", lambda: not reports(here, "max_user_watches"))
