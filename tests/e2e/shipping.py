"""What the tests of the packages, the manifests and the portable agent share."""

import shutil
import ssl
import subprocess
import urllib.request

from harness import ENVIRONMENT, ROOT, locked, unavailable

DEPLOY = ROOT / "deploy"


def call(*command, seconds=300, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=seconds, env=ENVIRONMENT, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def need(program):
    if not shutil.which(program):
        unavailable(f"{program} is not on the PATH")


def install_once(home, *commands):
    """Runs the commands that fill `home`, unless they have."""
    stamp = home / "installed"
    with locked(f"{home}.lock"):
        if stamp.exists() and stamp.read_text() == str(commands):
            return home
        shutil.rmtree(home, ignore_errors=True)
        for command in commands:
            need(command[0])
            done = subprocess.run(command, capture_output=True, text=True, timeout=600)
            if done.returncode != 0:
                unavailable(f"{home.name} cannot be installed: {done.stdout}{done.stderr}")
        stamp.write_text(str(commands))
    return home


def from_conda_forge(name, *packages):
    home = ROOT / "build" / name
    return install_once(
        home, ["micromamba", "create", "-yq", "-p", home, "--override-channels", "-c", "conda-forge", *packages]
    )


def make_secrets(directory):
    """A token for each role, and a certificate for 127.0.0.1 that is its own authority."""
    call(DEPLOY / "make-tokens", directory)
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    call(*request.split(), "-keyout", directory / "tls.key", "-out", directory / "tls.crt")
    shutil.copy(directory / "tls.crt", directory / "ca.crt")
    return directory


def get(url, secrets, role=None):
    headers = {"Authorization": f"Bearer {(secrets / role).read_text().strip()}"} if role else {}
    trust = ssl.create_default_context(cafile=secrets / "ca.crt")
    with urllib.request.urlopen(urllib.request.Request(url, headers=headers), timeout=60, context=trust) as reply:
        return reply.read().decode()


class Launcher:
    """Starts programs as they are given, whatever they listen on, and ends them."""

    def __init__(self):
        self.processes = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.wait()

    def start(self, *command, env=None, **options):
        self.processes.append(subprocess.Popen(list(map(str, command)), env={**ENVIRONMENT, **(env or {})}, **options))
        return self.processes[-1]

    def listen(self, *command, **options):
        """Returns the server's URL."""
        with self.start(*command, stdout=subprocess.PIPE, text=True, **options).stdout as said:
            line = said.readline()
        assert line.startswith("listening on "), command
        return line.split()[-1]
