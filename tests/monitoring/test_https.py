"""--http with the RPCs' certificate, and with client certificates."""

import json
import ssl
import subprocess
from urllib.error import HTTPError, URLError
from urllib.request import urlopen

import pytest
from conftest import eventually


def issue(folder, name, subject="/CN=kiln", authority=None):
    """Writes NAME.crt and NAME.key, for 127.0.0.1."""
    command = ["openssl", "req", "-x509", "-nodes", "-days", "1"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-subj", subject, "-addext", "subjectAltName=IP:127.0.0.1"]
    command += ["-out", f"{name}.crt", "-keyout", f"{name}.key"]
    if authority:
        command += ["-CA", f"{authority}.crt", "-CAkey", f"{authority}.key"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def get(url, folder, trusted, identity=None):
    """The status and the body, or (None, None) if TLS fails."""
    context = ssl.create_default_context(cafile=folder / f"{trusted}.crt")
    if identity:
        context.load_cert_chain(folder / f"{identity}.crt", folder / f"{identity}.key")
    try:
        return 200, urlopen(url, context=context).read()
    except HTTPError as error:
        return error.code, error.read()
    except (URLError, ssl.SSLError, ConnectionError):
        return None, None


@pytest.fixture
def tls(tmp_path):
    issue(tmp_path, "ca", "/CN=ca")
    issue(tmp_path, "server", authority="ca")
    return f"--tls-cert-file={tmp_path}/server.crt", f"--tls-key-file={tmp_path}/server.key"


def test_a_renewed_certificate_is_served_without_a_restart(serve, tls, tmp_path):
    probe = serve(*tls).url + "/readyz"
    issue(tmp_path, "next", "/CN=next")
    assert get(probe, tmp_path, "ca") == (200, b"ok\n")
    assert get(probe, tmp_path, "next") == (None, None)
    with pytest.raises((URLError, ConnectionError)):
        urlopen(probe.replace("https:", "http:"))
    issue(tmp_path, "server", authority="next")
    eventually(lambda: get(probe, tmp_path, "next")[0] == 200)


def test_client_certificates_guard_the_page_but_not_the_probes(serve, tls, tmp_path):
    issue(tmp_path, "rank", "/CN=rank", "ca")
    issue(tmp_path, "admin", "/OU=kiln-admin/CN=admin", "ca")
    issue(tmp_path, "other", "/CN=ca")
    issue(tmp_path, "stranger", "/OU=kiln-admin/CN=admin", "other")
    server = serve(*tls, f"--tls-client-ca-file={tmp_path}/ca.crt")

    def statuses(identity):
        paths = "/healthz", "/metrics", "/api/overview", "/api/requests"
        return [get(server.url + path, tmp_path, "ca", identity)[0] for path in paths]

    assert statuses(None) == [200, 200, 403, 403]
    assert statuses("rank") == [200, 200, 200, 403]
    assert statuses("admin") == [200] * 4
    assert statuses("stranger") == [None] * 4

    files = {"ca": "ca.crt", "cert": "rank.crt", "key": "rank.key"}
    server.kiln("stats", *(f"--tls-{part}-file={tmp_path / file}" for part, file in files.items()))
    _, body = get(server.url + "/api/requests", tmp_path, "ca", "admin")
    assert json.loads(body)["requests"][0]["caller"] == "CN=rank"
