"""Each module here that has a `main` is a part."""

import subprocess
import sys
from pathlib import Path

PARTS = [
    path.stem
    for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))
    if "\ndef main(" in path.read_text(encoding="utf-8")
]

for part in sys.argv[1:] or PARTS:
    if part not in PARTS:
        sys.exit(f"unknown part {part!r}; choose from {', '.join(PARTS)}")
    # In a process of its own, or its peak memory would be that of the parts before it.
    code = f"from benchmarks.{part} import main; main()"
    subprocess.run([sys.executable, "-c", code], check=True)
