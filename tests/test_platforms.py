"""What Windows lacks is not needed to import any module, or to start the command line."""

import os
import subprocess
import sys

from support import ROOT

# Libraries load first: they tell the system by `sys.platform`, and would miss what is taken away.
WITHOUT_POSIX = """
import ast, importlib, mmap, os, pathlib, select, signal, socket, sys, time

source = pathlib.Path(sys.argv[1])
files = sorted(source.rglob("*.py"))
ONLY_POSIX = "fcntl grp posix pty pwd readline resource syslog termios tty uvloop".split()
for node in (node for file in files for node in ast.parse(file.read_bytes()).body):
    if isinstance(node, ast.Import | ast.ImportFrom):
        for name in [getattr(node, "module", None) or each.name for each in node.names]:
            if name.partition(".")[0] not in ("manchot", *ONLY_POSIX):
                importlib.import_module(name)

sys.modules.update(dict.fromkeys(ONLY_POSIX))
for module, names in {
    os: '''chown fchmod fork getgid getloadavg getuid geteuid killpg mkfifo nice O_CLOEXEC
        O_DIRECTORY O_NOFOLLOW O_NONBLOCK pread pwrite register_at_fork sched_getaffinity setsid
        statvfs sysconf uname wait WNOHANG''',
    signal: '''alarm pause pthread_kill pthread_sigmask setitimer SIGALRM SIGBUS SIGCHLD SIGHUP
        SIGKILL SIGPIPE SIGQUIT SIGSTOP SIGUSR1 SIGUSR2''',
    mmap: "MAP_ANONYMOUS MAP_PRIVATE MAP_SHARED PROT_READ PROT_WRITE",
    select: "epoll poll",
    socket: "AF_UNIX MSG_DONTWAIT SO_REUSEPORT",
    time: "clock_gettime tzset",
}.items():
    for name in names.split():
        vars(module).pop(name, None)

for file in files:
    parts = file.relative_to(source).with_suffix("").parts
    # Alembic runs its env.py only within a migration.
    if parts[-1] != "__main__" and parts[-2:] != ("migrations", "env"):
        importlib.import_module(".".join(parts).removesuffix(".__init__"))

from manchot.cli import main
from manchot.optimal.checks import machine_memory

assert machine_memory() > 0
sys.platform, sys.argv = "win32", ["manchot", "serve", "--workers", "2"]
main()
"""


def test_all_modules_import_and_what_cannot_work_says_so():
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_POSIX, ROOT / "src"],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONPATH": str(ROOT / "src")},
    )
    assert done.stderr == "manchot: --workers should be 1 on Windows; got 2\n"
    assert done.returncode == 2
