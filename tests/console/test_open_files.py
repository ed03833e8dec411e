import subprocess
import sys

_SCRIPT = """
import resource
from console.supervision.roles import _allow_many_sockets
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 900))
_allow_many_sockets()
print(*resource.getrlimit(resource.RLIMIT_NOFILE))
"""


def test_a_role_may_open_as_many_sockets_as_the_system_allows():
    assert subprocess.check_output([sys.executable, "-c", _SCRIPT], text=True) == "900 900\n"
