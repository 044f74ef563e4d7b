import fcntl
import socket
import struct

import pytest
from cluster import Cluster
from containers import unpack_image

SET_INTERFACE_FLAGS, UP = 0x8914, 1


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    """Keeps Helm and kubectl from the user's own clusters and folders."""
    folder = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"):
            patch.setenv(name, str(folder))
        for name in ("HELM_KUBEAPISERVER", "KUBERNETES_SERVICE_HOST", "KUBERNETES_MASTER"):
            patch.delenv(name, raising=False)
        patch.setenv("KUBECONFIG", str(folder / "kubeconfig"))
        yield folder


@pytest.fixture(scope="session")
def network():
    """Pods listen on every address and on fixed ports, so the network must be our own."""
    assert "lo" in dict(socket.if_nameindex()).values()
    with socket.socket() as control:
        with pytest.raises(OSError, match="unreachable"):
            control.connect(("127.0.0.1", 1))  # In a new network even loopback is down.
        fcntl.ioctl(control, SET_INTERFACE_FLAGS, struct.pack("16sh22x", b"lo", UP))


@pytest.fixture(scope="session")
def cluster(home, network):
    with Cluster(home) as started:
        yield started


@pytest.fixture(scope="session")
def image(tmp_path_factory):
    return unpack_image(tmp_path_factory.mktemp("image"))
