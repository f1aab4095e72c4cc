"""What the other users of a machine may do to a server without tokens, and see of its files."""

import os
import subprocess

import pytest
from agents import run_agent
from disks import noisy
from harness import blob, record, refused, run

NOBODY = 65534


def status_as_nobody(server, target, body=None):
    if os.geteuid() != 0:
        refused("only root may be another user")
    curl = ["curl", "-so/dev/null", "-w%{http_code}", "--noproxy", "*", *(["--data-binary", "@-"] if body else [])]
    as_nobody = dict(user=NOBODY, group=NOBODY, extra_groups=[], cwd="/")
    return int(subprocess.check_output([*curl, server.url + target], input=body, timeout=60, **as_nobody))


@pytest.mark.parametrize(
    "flags, reading, changing", [([], 200, 403), (["--private"], 403, 403), (["--no-auth"], 200, 200)]
)
def test_other_users_may_send_and_scrape_but_are_no_admins(start, tmp_path, flags, reading, changing):
    server = start("serve", "--data", tmp_path / "d", *flags)
    assert status_as_nobody(server, "/api/v1/records", blob(1, record("s", 0, [], close=True))) == 200
    assert status_as_nobody(server, "/metrics") == 200
    assert status_as_nobody(server, "/api/v1/sessions?wait=30") == reading
    assert status_as_nobody(server, "/api/v1/backup") == changing
    assert status_as_nobody(server, "/api/v1/delete?session=s", b"{}") == changing
    assert len(server.sessions()) == (changing != 200)


def readable_by_others(directory):
    """The files that another user could open, once inside the directory's parent."""
    if not directory.stat().st_mode & 0o011:
        return []
    inside = [path for each in directory.iterdir() if each.is_dir() for path in readable_by_others(each)]
    return inside + [each.name for each in directory.iterdir() if each.is_file() and each.stat().st_mode & 0o044]


@pytest.mark.parametrize("exists", [False, True])
def test_stores_spools_and_restores_are_their_owners_alone(start, machine, tmp_path, exists):
    places = data, spool, restored = [tmp_path / name for name in ("data", "spool", "restored")]
    for place in places if exists else ():
        place.mkdir()
        place.chmod(0o755)
    server = start("serve", "--data", data)
    server.append(*noisy("s", kib=1))
    run("backup", "--output", tmp_path / "backup.tar", *server.where)
    run("restore", tmp_path / "backup.tar", "--data", restored, umask=0)
    server.stop()
    run_agent(*server.where, "--spool", spool, "--duration=100ms", *machine.flags, umask=0)
    assert list(spool.glob("*.spool")) and [readable_by_others(place) for place in places] == [[], [], []]
