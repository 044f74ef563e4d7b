"""The archive, as a new user meets it: on a plain system that has neither checkout nor conda."""

import sys

import pytest
from chart import CHECKOUT, CommandError, run
from containers import ARCHIVE, Container, host_image

FOLDER = "/home/user/my tools"


def test_it_compiles_runs_and_caches_through_a_symbolic_link(tmp_path):
    system = Container(host_image(tmp_path / "host"), tmp_path / "system")
    system.add_empty_dir("/home/user")
    system.environment |= {"HOME": "/home/user", "PATH": "/home/user:/usr/bin:/bin"}
    system.path(FOLDER).mkdir()
    run("tar", "-xf", ARCHIVE, "-C", system.path(FOLDER))
    system.path("/home/user/kiln").symlink_to(f"{FOLDER}/bin/kiln")
    for hidden in (CHECKOUT, sys.prefix):
        with pytest.raises(CommandError, match="No such file"):
            system.run("ls", hidden)

    assert system.run("kiln", "--version").startswith("kiln ")
    job = [
        "kiln",
        "run",
        f"{FOLDER}/share/kiln/attention_scores.kiln",
        "--random-inputs",
        "--check",
    ]
    for outcome in ("miss", "hit"):
        report = system.run(*job)
        assert f"  {outcome} " in report
        assert "check passed" in report
    assert "0 failed" in system.run("kiln", "doctor")


def test_it_has_licences_and_no_library_remembers_the_build_environment(image):
    licenses = image.root / "share/licenses/kiln"
    for package in ("libgrpc", "libstdcxx", "llvmdev", "onednn", "openssl"):
        assert any(file.is_file() for file in (licenses / package).rglob("*"))
    environments = sys.prefix.rpartition("/")[0].encode()
    libraries = list((image.root / "lib/kiln").iterdir())
    assert libraries
    assert [file.name for file in libraries if environments in file.read_bytes()] == []
