import subprocess
import sys

# Signals need the main thread and a loop of its own, and a browser's tests may have one running.
STOPPED_TWICE = """
import asyncio, signal
from manchot.server.signals import handle_only_the_first_signal

async def be_stopped_twice():
    handle_only_the_first_signal(loop := asyncio.get_running_loop())
    for number in signal.SIGUSR1, signal.SIGUSR2:
        loop.add_signal_handler(number, print, number.name)
        signal.raise_signal(number)
    await asyncio.sleep(0.05)

asyncio.run(be_stopped_twice())
"""


def test_of_two_signals_to_stop_only_the_first_is_heard():
    heard = subprocess.check_output([sys.executable, "-c", STOPPED_TWICE], text=True)
    assert heard.split() == ["SIGUSR1"]
