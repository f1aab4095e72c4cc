"""What users install, in the real tools. `tests/release` runs these."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, MIB, ROOT, capture, eventually, fetch, free_ports, gpu_memory, unavailable
from shipping import DEPLOY, Launcher, call, from_conda_forge, install_once, make_secrets

HOUR = 3600


@pytest.fixture(scope="module")
def debian():
    """The least that Debian 12 can be."""
    if os.geteuid() != 0:
        unavailable("it needs root")
    home = BUILD / "debian-root"
    return install_once(home, ["debootstrap", "--variant=minbase", "bookworm", home / "root"]) / "root"


@pytest.fixture
def scratch():
    """For what is too large to be kept after a run."""
    with tempfile.TemporaryDirectory(dir=BUILD) as directory:
        yield Path(directory)


def inside(root, *command, user="root"):
    """With a /proc that ends with the command, and none of this machine's variables."""
    enter = ["unshare", "--mount", f"--mount-proc={root}/proc", "chroot", f"--userspec={user}", root]
    return [*enter, "env", "-i", "PATH=/usr/sbin:/usr/bin", "DEBIAN_FRONTEND=noninteractive", *command]


def add_devices(root):
    for name, minor in {"null": 3, "urandom": 9}.items():
        if not (root / "dev" / name).is_char_device():
            call("rm", "-f", root / "dev" / name)
            call("mknod", "-m", "666", root / "dev" / name, "c", 1, minor)


def run_the_main_job(server_root, agent_root, server_user, *serve):
    """As the README has it."""
    (server_root / "tmp/run.htrace").write_bytes(capture([gpu_memory(n, {"g": (300, [(9, n)])}) for n in (1, 200)]))
    with Launcher() as launcher:
        url = launcher.listen(*inside(server_root, *serve, "--listen=127.0.0.1:0", user=server_user))

        def fleetprof(*arguments):
            return call(*inside(server_root, "fleetprof", *arguments, "--url", url))

        call(*inside(agent_root, "fleetprof-agent", "--url", url, "--device=box", "--spool=/tmp/s", "--duration=2s"))
        fleetprof("publish", "/tmp/run.htrace", "--device=pixel-7", "--label=build=42", "--wait")
        assert "fleetprof" in fleetprof("top", "--name=mem.rss", "--device=box", "--limit=1000")
        query = "SELECT labels['build'], max(bytes) FROM gpu_memory WHERE device = 'pixel-7' GROUP BY ALL"
        assert json.loads(fleetprof("sql", query, "--format=json"))["rows"] == [["42", 200 * MIB]]
        fleetprof("export", "--session=run", "--format=perfetto", "--output=/tmp/run.pftrace")
        assert (server_root / "tmp/run.pftrace").stat().st_size > 0
        assert b"static/main.js" in fetch(f"{url}/")[1] and b"fleetprof_build_info" in fetch(f"{url}/metrics")[1]


def test_the_packages_install_run_and_go_on_a_clean_debian(debian, scratch):
    root = scratch / "root"
    call("cp", "-a", debian, root)
    call("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", scratch / "packages")
    packages = [f"/tmp/{Path(shutil.copy(each, root / 'tmp')).name}" for each in scratch.glob("packages/*.deb")]
    call(*inside(root, "apt-get", "install", "-y", "--no-install-recommends", *packages), seconds=900)
    # What systemd would do for the unit.
    call(*inside(root, "install", "-d", "-o", "fleetprof", "-m", "700", "/var/lib/fleetprof"))
    unit = (root / "usr/lib/systemd/system/fleetprof-serve.service").read_text()
    run_the_main_job(root, root, "fleetprof", *re.search(r"^ExecStart=(.*)", unit, re.MULTILINE)[1].split())
    call(*inside(root, "apt-get", "purge", "-y", "fleetprof-server", "fleetprof-agent"))
    assert not list(root.glob("usr/bin/fleetprof*")) and (root / "var/lib/fleetprof/store").is_dir()


def test_the_images_build_and_run(debian, scratch):
    """The base image is made here, so that no registry is needed. It trusts the authorities that this machine does."""

    def buildah(*arguments, **options):
        storage = ["--root", scratch / "storage", "--runroot", scratch / "run", "--storage-driver", "vfs"]
        return call("buildah", *storage, *arguments, **options).strip()

    base = buildah("from", "scratch")
    buildah("copy", base, debian, "/")
    buildah("copy", base, "/usr/local/share/ca-certificates", "/usr/local/share/ca-certificates")
    buildah("commit", "--rm", base, "docker.io/library/debian:12-slim")
    roots, configs = {}, {}
    for target in ("server", "agent"):
        flags = ["--isolation=chroot", "--pull-never", "--layers", "--target", target, "--tag", target]
        buildah("build", *flags, "--file", DEPLOY / "container/Containerfile", ROOT, seconds=HOUR)
        roots[target] = Path(buildah("mount", buildah("from", "--pull-never", target)))
        configs[target] = json.loads(buildah("inspect", "--type=image", target))["OCIv1"]["config"]
        add_devices(roots[target])
    server = configs["server"]
    assert configs["agent"]["Entrypoint"] == ["fleetprof-agent"]
    serve = [*server["Entrypoint"], "serve", "--data", server["WorkingDir"]]
    run_the_main_job(roots["server"], roots["agent"], server["User"], *serve)


@contextlib.contextmanager
def api_server(directory):
    """Yields kubectl, as a function."""
    tools = from_conda_forge("kubernetes", "kubernetes-server=1.34", "kubernetes-client=1.34", "etcd=3.4") / "bin"
    first, secrets = free_ports(3), make_secrets(directory / "own")
    etcd, peer, api = (f"127.0.0.1:{first + n}" for n in range(3))
    (directory / "users").write_text("pass,admin,1,system:masters\n")
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    etcd_flags = f"""--data-dir={directory}/etcd --listen-client-urls=http://{etcd}
        --advertise-client-urls=http://{etcd} --listen-peer-urls=http://{peer}"""
    api_flags = f"""--etcd-servers=http://{etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
        --endpoint-reconciler-type=none --secure-port={first + 2} --tls-cert-file={secrets}/tls.crt
        --tls-private-key-file={secrets}/tls.key --token-auth-file={directory}/users --service-account-issuer=test
        --service-account-key-file={secrets}/tls.key --service-account-signing-key-file={secrets}/tls.key
        --service-cluster-ip-range=10.0.0.0/24"""
    client = f"""{tools}/kubectl --kubeconfig={os.devnull} --cache-dir={directory}/cache --server=https://{api}
        --certificate-authority={secrets}/ca.crt --token=pass""".split()
    with Launcher() as launcher:
        launcher.start(tools / "etcd", *etcd_flags.split(), **quiet)
        launcher.start(tools / "kube-apiserver", *api_flags.split(), **quiet)
        eventually(lambda: subprocess.run([*client, "get", "--raw=/readyz"], **quiet).returncode == 0, 180)
        yield lambda *arguments, **options: call(*client, *arguments, **options)


def test_the_manifests_apply_to_kubernetes(tmp_path):
    secrets = make_secrets(tmp_path / "secrets")
    with api_server(tmp_path) as kubectl:
        kubectl("create", "namespace", "fleetprof")
        for name, files in {"tokens": "tokens ingest admin", "tls": "tls.crt tls.key ca.crt"}.items():
            given = [f"--from-file={secrets / file}" for file in files.split()]
            kubectl("-n", "fleetprof", "create", "secret", "generic", f"fleetprof-{name}", *given)
        for _ in ("new", "again"):
            kubectl("apply", "--validate=strict", "--warnings-as-errors", "-k", DEPLOY / "kubernetes")
        listed = kubectl("-n", "fleetprof", "get", "statefulsets,deployments,daemonsets,jobs", "-o", "json")
        workloads = json.loads(listed)["items"]
        assert len(workloads) == 4

        # No controller runs here, so the pods are offered as it would. Only the agent needs the host.
        kubectl("-n", "fleetprof", "create", "serviceaccount", "default")
        for each in workloads:
            level = "privileged" if each["kind"] == "DaemonSet" else "restricted"
            kubectl("label", "--overwrite", "namespace", "fleetprof", f"pod-security.kubernetes.io/enforce={level}")
            spec = each["spec"]["template"]["spec"]
            pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec}
            kubectl("-n", "fleetprof", "create", "--dry-run=server", "-f", "-", input=json.dumps(pod))
            for secret in (volume["secret"] for volume in spec.get("volumes", []) if "secret" in volume):
                has = json.loads(kubectl("-n", "fleetprof", "get", "secret", secret["secretName"], "-o", "json"))[
                    "data"
                ]
                assert {item["key"] for item in secret.get("items", [])} <= set(has)


def test_the_dashboards_fit_grafanas_schema(tmp_path):
    caches = [f"GOCACHE={BUILD}/go-cache", f"GOMODCACHE={BUILD}/go-modules", "GOFLAGS=-modcacherw"]
    build = ["go", "build", "-buildvcs=false", "-o", tmp_path / "check"]
    call("env", *caches, *build, cwd=ROOT / "tests/standins/dashboard_check", seconds=900)
    dashboards = sorted(DEPLOY.glob("grafana/*.json"))
    assert dashboards and call(tmp_path / "check", *dashboards) == ""
    (tmp_path / "wrong.json").write_text(dashboards[0].read_text().replace('"reduceOptions"', '"reduce"'))
    assert "reduce" in call(tmp_path / "check", tmp_path / "wrong.json")
