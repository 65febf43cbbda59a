"""Makes an editable install of the main checkout lead to a job's worktree.

Python runs this as it starts, after it has read the installs' own path files.
"""

import importlib.machinery
import importlib.util
import os
import sys

WORKTREE: str = os.environ.get("GIT_AGENT_WORKTREE", "")
CHECKOUTS: "list[str]" = os.environ.get("GIT_AGENT_CHECKOUTS", "").split(os.pathsep)


def is_under(path: str, folder: str) -> bool:
    return bool(folder) and (path + os.sep).startswith(folder + os.sep)


def redirected(path: str) -> str:
    real = os.path.realpath(path)
    stays = [os.path.realpath(own) for own in (WORKTREE, sys.prefix, sys.base_prefix, os.path.dirname(__file__))]
    if not WORKTREE or any(is_under(real, folder) for folder in stays):
        return path
    for checkout in CHECKOUTS:
        if is_under(real, checkout):
            return WORKTREE + real[len(checkout) :]
    return path


def redirect_installs() -> None:
    sys.path[:] = [redirected(path) for path in sys.path]

    # Setuptools has a finder for each install that one folder can't describe.
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            mapping = getattr(module, "MAPPING", {})
            for package, path in mapping.items():
                mapping[package] = redirected(path)
            for paths in getattr(module, "NAMESPACES", {}).values():
                paths[:] = [redirected(path) for path in paths]


def run_the_module_that_this_hides() -> None:
    others = [path for path in sys.path if not path.endswith("git-agent-python")]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


redirect_installs()
run_the_module_that_this_hides()
