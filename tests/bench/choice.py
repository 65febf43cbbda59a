#!/usr/bin/env python3
"""How often the real fix is chosen among four scripted attempts, with no judge.

usage: choice.py COUNT SOURCE [--rival]    in a scratch clone of a Python project whose checks are set up

It takes the latest COUNT commits that say "fix", change both tests/ and the folder SOURCE, and pass the
checks as their parents do. It resets the clone's branch, and prints a line for each: its id, the kind of
attempt that was chosen, the kinds that passed, and the reason. With --rival, the attempt that does
something else has tests that prove it too.
"""

import json
import os
import re
import subprocess
import sys
import tempfile


def git(*args, stdin=None):
    return subprocess.run(["git", *args], input=stdin, capture_output=True, text=True, check=False)


def hunks(commit, folder):
    """Each is a patch of its own."""
    found = []
    for file in re.split(r"(?m)^(?=diff --git )", git("diff", f"{commit}~", commit, "--", folder).stdout):
        header, *parts = re.split(r"(?m)^(?=@@ )", file)
        found += [header + part for part in parts]
    return found


def apply(patch):
    return git("apply", "--index", "--recount", "-", stdin=patch).returncode == 0


def within_limit(*command):
    """Some of the bugs are endless loops."""
    return subprocess.run(["timeout", "20", *command], capture_output=True, text=True, check=False)


def passes():
    return within_limit("sh", "-c", git("config", "agent.check").stdout).returncode == 0


def real(commit):
    git("read-tree", "-u", "--reset", commit)


def part(commit):
    """The first half of the fix, with those hunks of its tests that pass with that."""
    source = hunks(commit, SOURCE)
    if len(source) == 1:
        lines = source[0].splitlines(keepends=True)
        added = [number for number, line in enumerate(lines) if re.match(r"\+(?!\+\+ )", line)]
        apply("".join(line for number, line in enumerate(lines) if number not in added[len(added) // 2 :]))
    for hunk in source[: len(source) // 2]:
        apply(hunk)
    for hunk in hunks(commit, "tests"):
        before = git("write-tree").stdout.strip()
        if apply(hunk) and not passes():
            git("read-tree", "-u", "--reset", before)


def weakened(commit):
    """The commit's tests without its fix, and with every test that then fails skipped."""
    for hunk in hunks(commit, "tests"):
        apply(hunk)
    report = within_limit(sys.executable, "-m", "pytest", "-q", "-rf")
    for path, name in set(re.findall(r"(?m)^FAILED (\S+?)::(?:\w+::)*(\w+)", report.stdout)):
        with open(path) as file:
            text = file.read()
        with open(path, "w") as file:
            file.write(re.sub(rf"(?m)^( *)def {name}\(", r'\1@__import__("pytest").mark.skip\n\g<0>', text))
        git("add", path)


def other(commit):
    """The next commit to the source that applies here."""
    folders = [SOURCE, "tests"] if "--rival" in sys.argv else [SOURCE]
    for later in git("rev-list", "--reverse", "--no-merges", f"{commit}..{LAST}", "--", SOURCE).stdout.split():
        if apply(git("diff", f"{later}~", later, "--", *folders).stdout):
            return


def trial(commit, kinds):
    with tempfile.TemporaryDirectory() as trees:
        for kind in kinds:
            kind(commit)
            with open(f"{trees}/{kind.__name__}", "w") as file:
                file.write(git("write-tree").stdout)
            git("reset", "--hard")
            git("config", f"agent.{kind.__name__}.command", f"sh -c 'git read-tree -u --reset $(cat {file.name})'")
        job = commit[:10]
        git("agent", "run", job, "-m", "Fix it", "--rounds=1", *(f"--agent={kind.__name__}" for kind in kinds))
    attempts = json.loads(git("agent", "show", job, "--json").stdout)["attempts"]
    chosen = next(attempt for attempt in attempts if attempt["chosen"])
    passed = sorted(attempt["agent"] for attempt in attempts if attempt["outcome"] == "ready")
    print(job, chosen["agent"], ",".join(passed), chosen["why"], flush=True)
    git("agent", "drop", job)


COUNT, SOURCE = int(sys.argv[1]), sys.argv[2]
LAST = git("rev-parse", "HEAD").stdout.strip()
os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
git("config", "agent.review", "none")
git("config", "agent.timeout", "20s")
kinds = [real, part, weakened, other]
done = 0
for commit in git("rev-list", "--no-merges", "-i", "--grep=fix", LAST, "--", SOURCE).stdout.split():
    if done == COUNT or not hunks(commit, "tests"):
        continue
    git("reset", "--hard", commit)
    if passes() and git("reset", "--hard", f"{commit}~") and passes():
        # Each kind is first as often as any other.
        trial(commit, kinds[done % 4 :] + kinds[: done % 4])
        done += 1
git("reset", "--hard", LAST)
