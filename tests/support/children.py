"""Agents in other processes. They use the standard library alone, so that they start quickly."""

import json
import os
import subprocess
import sys
from pathlib import Path

AGENT = Path(__file__).with_name("child_agent.py")


def start(env=None):
    """A child that does a task for each line that it is sent."""
    return subprocess.Popen(
        [sys.executable, "-IS", AGENT],
        env=env and {**os.environ, **env},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def tell(child, task, **options):
    """Its answer, or the HTTP error that it met."""
    print(json.dumps({"task": task, **options}), file=child.stdin, flush=True)
    return json.loads(child.stdout.readline())


def run(task, env=None, **options):
    with start(env) as child:
        return tell(child, task, **options)
