import platform
import subprocess
import sys

import pytest

# In a process of its own, since the allocator's settings would outlast the test.
PROGRAM = """
import resource
from fairpipe.training.memory import keeping_freed_memory

def page_faults():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    bytearray(24 * 2**20)
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

with keeping_freed_memory():
    print(page_faults(), page_faults())
print(page_faults())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other allocators are left alone")
def test_freed_memory_is_used_again_within_a_job_and_given_back_after_it():
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True)
    first, again, afterwards = map(int, printed.split())
    if not first:
        pytest.skip("this system does not count page faults")
    assert again < min(first, afterwards) / 2
