"""The last step of writing into a folder that exists: the renames that swap the earlier result for the new one.

No file system renames several files at once, and the folder itself must stay, since it can hold the user's files or
be their working directory. So the renames are written down first, and this file then runs as a process of its own,
which completes them even if its parent is killed. It imports only the standard library.
"""

import json
import signal
import sys
from pathlib import Path

PLAN = "plan.json"


def swap(work: Path) -> None:
    """Carry out the renames planned in `work`, passing over those already done. If one fails, undo the others."""
    plan = work / PLAN
    done: list[tuple[Path, Path]] = []
    try:
        for old_name, new_name, modified in json.loads(plan.read_text(encoding="utf-8")):
            source, target = work.parent / old_name, work.parent / new_name
            # A plan can outlast a power cut. A file that was edited since then is the user's.
            if source.exists() and source.stat().st_mtime_ns == modified and not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                source.rename(target)
                done.append((source, target))
    except OSError:
        for source, target in reversed(done):
            target.rename(source)
        plan.unlink()
        raise
    plan.unlink()


if __name__ == "__main__":
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    try:
        swap(Path(sys.argv[1]))
    except OSError as error:
        sys.exit(str(error))
