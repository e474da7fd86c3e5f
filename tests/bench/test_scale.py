import subprocess
import sys


def test_a_cases_peak_memory_leaves_out_that_of_the_process_that_started_it():
    child = "import torch; from gnan_lib.bench.scale import _peak_gigabytes as peak; "
    child += "print(peak(torch.device('cpu')))"
    parent = "import subprocess, sys; held = b'x' * 1_200_000_000; subprocess.run(sys.argv[1:])"
    command = [sys.executable, "-c", parent, sys.executable, "-c", child]
    assert 0.1 < float(subprocess.run(command, capture_output=True, check=True).stdout) < 1.2
