"""How long the package takes to import, and the cheap commands to answer."""

import subprocess
import sys
from functools import partial
from typing import Any

import torch

from gnan_lib.bench.timing import race

COMMANDS = {
    "import gnan_lib": ["-c", "import gnan_lib"],
    "gnan --help": ["-m", "gnan_lib", "--help"],
    "gnan results": ["-m", "gnan_lib", "results"],
}


def measure(device: torch.device) -> list[dict[str, Any]]:
    commands = {
        name: partial(subprocess.run, [sys.executable, *words], capture_output=True, check=True)
        for name, words in COMMANDS.items()
    }
    return [{"work": name, "seconds": time} for name, time in race(commands, device, 5).items()]
