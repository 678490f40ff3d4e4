"""Turns the guest into a Kubernetes node, with Debian's containerd and runc and a real kubelet."""

import contextlib
import json
import os
import shutil
from pathlib import Path

from deploy.helm.cluster import control_plane
from lab.shell import BINARY, REPO, background, sh, wait_for
from manual.guest import FILES, PATIENCE

CONTAINERD = """
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/busybox:lab"
cni.bin_dir = "/usr/lib/cni"
"""
NETWORK = {
    "cniVersion": "0.4.0",
    "name": "pods",
    "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.88.0.0/24"}}],
}
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "enableServer": False,
    "makeIPTablesUtilChains": False,
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
}
# Also the sandbox image, which only has to sleep.
BUSYBOX = """
FROM scratch
COPY bin /bin
ENV PATH=/bin
CMD ["/bin/sleep", "1000000"]
"""


def import_images(guest, folder, version):
    (folder / "storage.conf").write_text(
        f'[storage]\ndriver = "vfs"\ngraphroot = "{folder}/images"\nrunroot = "{folder}/images-run"\n'
    )
    environment = os.environ | {
        "CONTAINERS_STORAGE_CONF": str(folder / "storage.conf"),
        "ENGINE": "buildah",
        "DISKPROBE": str(BINARY),
        "DIST": str(folder / "dist"),
    }
    names = ["localhost/busybox:lab", f"localhost/diskprobe:{version}"]
    tools = folder / "busybox/bin"
    tools.mkdir(parents=True)
    shutil.copy(FILES / "busybox", tools)
    for applet in set(sh(tools / "busybox", "--list").stdout.split()) - {"busybox"}:
        (tools / applet).symlink_to("busybox")
    (tools.parent / "Containerfile").write_text(BUSYBOX)
    sh("buildah", "build", "--tag", names[0], tools.parent, env=environment)
    sh(REPO / "packaging/build-image", names[1], env=environment)
    for number, name in enumerate(names):
        archive = folder / f"image-{number}.tar"
        sh("buildah", "push", name, f"docker-archive:{archive}:{name}", env=environment)
        with archive.open("rb") as source:
            guest.run("ctr --namespace k8s.io images import -", stdin=source)


@contextlib.contextmanager
def one_node_cluster(guest, folder, version):
    guest.write("/etc/containerd/config.toml", CONTAINERD)
    guest.write("/etc/cni/net.d/pods.conflist", json.dumps(NETWORK))
    guest.run("systemctl start containerd")
    import_images(guest, folder, version)
    guest.copy(Path(shutil.which("kubelet")), "/usr/local/bin/kubelet")

    with control_plane(folder) as cluster:
        guest.forward_to_host(cluster.port)
        for name in ["kubeconfig", "apiserver.crt"]:
            guest.write(f"/etc/kubernetes/{name}", (folder / name).read_text())
        guest.write("/etc/kubernetes/kubelet.json", json.dumps(KUBELET))
        guest.run(
            "systemd-run --unit kubelet kubelet"
            " --config /etc/kubernetes/kubelet.json --kubeconfig /etc/kubernetes/kubeconfig"
        )
        flags = (f"--kubeconfig={cluster.kubeconfig}", "--secure-port=0", "--leader-elect=false")
        controllers = (
            "--controllers=daemonset,statefulset,persistentvolume-binder,garbagecollector,nodelifecycle"
        )
        with (
            background("kube-scheduler", *flags, log=folder / "scheduler.log"),
            background("kube-controller-manager", *flags, controllers, log=folder / "controllers.log"),
        ):
            wait_for(lambda: cluster.get("nodes")["items"], "the node to register", PATIENCE)
            yield cluster
