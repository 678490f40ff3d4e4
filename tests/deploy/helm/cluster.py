"""A real etcd and kube-apiserver on loopback ports."""

import contextlib
import json
import os
import secrets
from dataclasses import dataclass
from pathlib import Path

from deploy.helm.chart import IMAGE
from lab.shell import background, free_port, sh, wait_for


@dataclass
class Cluster:
    port: int
    kubeconfig: Path

    def run(self, *command, **options):
        folder = self.kubeconfig.parent
        own = {"KUBECONFIG": str(self.kubeconfig), "KUBECACHEDIR": str(folder / "cache")}
        return sh(*command, env=os.environ | own, **options)

    def apply(self, manifest):
        self.run("kubectl", "apply", "--filename", "-", input=json.dumps(manifest))

    def restricted_namespace(self, name):
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})

    def get(self, *arguments):
        return json.loads(self.run("kubectl", "get", *arguments, "--output", "json").stdout)

    def helm(self, verb, release, chart, values, *flags, **options):
        text = json.dumps(IMAGE | values, default=str)
        return self.run("helm", verb, release, chart, "--values", "-", *flags, input=text, **options)


def write_kubeconfig(file, port, certificate, token):
    server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(certificate)}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "lab",
        "clusters": [{"name": "lab", "cluster": server}],
        "users": [{"name": "lab", "user": {"token": token}}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
    }
    file.touch(0o600)
    file.write_text(json.dumps(config))


@contextlib.contextmanager
def control_plane(folder):
    clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    cluster = Cluster(free_port(), folder / "kubeconfig")
    token, key = secrets.token_hex(), folder / "service-account.key"
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    sh("openssl", "genrsa", "-out", key, 2048)
    write_kubeconfig(cluster.kubeconfig, cluster.port, "apiserver.crt", token)
    etcd = [
        "etcd",
        f"--data-dir={folder / 'etcd'}",
        f"--listen-client-urls={clients}",
        f"--advertise-client-urls={clients}",
        f"--listen-peer-urls={peers}",
        f"--initial-advertise-peer-urls={peers}",
        f"--initial-cluster=default={peers}",
        "--unsafe-no-fsync",
    ]
    apiserver = [
        "kube-apiserver",
        f"--etcd-servers={clients}",
        f"--cert-dir={folder}",
        f"--secure-port={cluster.port}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=127.0.100.0/24",
        "--authorization-mode=RBAC",
        f"--token-auth-file={folder / 'tokens.csv'}",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
        "--service-account-issuer=lab",
        # No controller makes the default service account.
        "--disable-admission-plugins=ServiceAccount",
    ]
    with (
        background(*etcd, log=folder / "etcd.log"),
        background(*apiserver, log=folder / "apiserver.log") as server,
    ):
        try:
            ready = ("kubectl", "get", "--raw", "/readyz")
            wait_for(lambda: cluster.run(*ready, check=False).returncode == 0, "kube-apiserver", 120)
            yield cluster
        finally:
            # A clean shutdown waits for watches, and there is nothing to save.
            server.kill()
