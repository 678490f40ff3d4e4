"""The image and the chart under a real kubelet. The checks share one node and run in order."""

import shlex

import bcrypt
import pytest

from deploy.helm.chart import CHART, sidecar
from lab.shell import diskprobe, sh, wait_for
from manual.guest import PATIENCE, boot, measures
from manual.node import one_node_cluster

pytestmark = pytest.mark.timeout(1200)

WORKLOADS = ["direct_write_1", "buffered_fsync_4"]
TARGETS = [
    {"name": "data", "path": "/data/probe", "mountpoint": "/data", "workloads": WORKLOADS},
    {"name": "root", "path": "/srv/probe", "mountpoint": "/", "workloads": WORKLOADS},
]
VALUES = {
    "config": {"interval": "3s", "file_size": "8MiB", "stall_after": "10s"},
    "targets": [each | {"create": True} for each in TARGETS],
}


class Node:
    def __init__(self, guest, cluster):
        self.guest, self.cluster = guest, cluster

    def deploy(self, values, workload="daemonset/diskprobe"):
        self.cluster.helm("upgrade", "diskprobe", CHART, values, "--install")
        self.cluster.run("kubectl", "rollout", "status", workload, timeout=PATIENCE)

    def status(self):
        [pod] = self.cluster.get("pods")["items"]
        return pod["status"]

    def wait_for(self, what, condition):
        return self.guest.wait_for_metrics(f"{self.status()['podIP']}:10390", what, condition)

    def execute(self, *command):
        """As `kubectl exec` does, through the container runtime."""
        container = self.status()["containerStatuses"][0]["containerID"].split("/")[-1]
        runtime = f"ctr --namespace k8s.io tasks exec --exec-id check {container}"
        return self.guest.output(f"{runtime} {shlex.join(command)} </dev/null")


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubelet")
    version = diskprobe("--version").stdout.split()[1]
    with boot(folder) as guest, one_node_cluster(guest, folder, version) as cluster:
        yield Node(guest, cluster)
        print(cluster.run("kubectl", "get", "events").stdout, guest.output("tail /var/log/pods/*/*/*"))


def test_a_fresh_node_has_its_state_folder_probed_with_no_target_named(node):
    node.deploy({"config": VALUES["config"]})
    metrics = node.wait_for("the root filesystem", measures("/"))
    assert metrics.series("diskprobe_filesystem_info", mountpoint="/data", fstype="ext4")
    assert node.guest.output("ls -A /data") == "lost+found"


def test_named_targets_are_probed_by_an_unprivileged_pod(node):
    node.deploy(VALUES)
    node.wait_for("the root filesystem", measures("root"))
    metrics = node.wait_for("the data disk", measures("data"))
    print({each.labels["source"]: each.labels["state"] for each in metrics.series("diskprobe_source_up")})
    assert metrics.findings() == set()
    assert metrics.value("diskprobe_state_ok") == 1
    assert metrics.series("diskprobe_mount_info", target="data", mountpoint="/data", fstype="ext4")
    assert metrics.series("diskprobe_target_disk_info", target="data", device="vdb")
    assert metrics.series("diskprobe_target_disk_info", target="root", device="vda")

    process = node.guest.output("cat /proc/$(pgrep --oldest --exact diskprobe)/status")
    for line in ["Uid:\t10390\t", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"]:
        assert line in process
    assert "data" in node.execute("diskprobe", "status")


def test_the_pod_follows_the_hosts_mounts_and_stays_up_through_a_stall(node):
    guest = node.guest
    wait_for(lambda: guest.succeeds("umount /data"), "umount")
    wait_for(guest.data_disk_is_free, "the disk to be released")
    node.wait_for("the finding", lambda each: "not_mounted" in each.findings(target="data"))
    guest.run("mount /data")
    node.wait_for("probing to resume", measures("data"))

    guest.run("fsfreeze --freeze /data")
    try:
        # Longer than the readiness probe takes to give up.
        node.wait_for("a stall", lambda each: each.value("diskprobe_stall_seconds", target="data") > 45)
        [container] = node.status()["containerStatuses"]
        assert (container["ready"], container["restartCount"]) == (True, 0)
    finally:
        guest.run("fsfreeze --unfreeze /data")
    node.wait_for("probing to resume", measures("data"))


def test_a_new_pod_keeps_the_baselines_and_starts_without_a_mount(node):
    def baseline(metrics):
        return metrics.value("diskprobe_baseline_bytes_per_second", target="root")

    node.wait_for("a baseline", baseline)
    wait_for(lambda: node.guest.succeeds("umount /data"), "umount")
    # Too slow to learn again in the time that this check waits.
    node.deploy(VALUES | {"config": VALUES["config"] | {"interval": "2m"}})
    node.wait_for("the old baseline", baseline)
    node.wait_for("the finding", lambda each: "not_mounted" in each.findings(target="data"))
    assert node.guest.output("ls -A /data") == ""
    node.guest.run("mount /data")


def test_tls_and_a_password_with_no_root_container(node, tmp_path):
    certificate = ("-keyout", tmp_path / "tls.key", "-out", tmp_path / "tls.crt", "-subj", "/CN=diskprobe")
    sh("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *certificate)
    (tmp_path / "web.yaml").write_text(
        "tls_server_config: {cert_file: tls.crt, key_file: tls.key}\n"
        f"basic_auth_users: {{prometheus: '{bcrypt.hashpw(b'sesame', bcrypt.gensalt(4)).decode()}'}}\n"
    )
    node.cluster.run("kubectl", "create", "secret", "generic", "web", f"--from-file={tmp_path}")
    web = {"existingSecret": "web", "tls": True}
    node.deploy(VALUES | {"targets": TARGETS, "prepare": {"enabled": False}, "web": web})

    assert "initContainerStatuses" not in node.status()
    scrape = f"curl --silent --insecure https://{node.status()['podIP']}:10390/metrics"
    assert node.guest.output(f"{scrape} --output /dev/null --write-out '%{{http_code}}'") == "401"
    measured = f"sleep 1; {scrape} --user prometheus:sesame | grep '^diskprobe_throughput.*\"data\"'"
    wait_for(lambda: node.guest.succeeds(measured), "a measurement over TLS", PATIENCE)


def offer_volume(node, name, path):
    """What a provisioner would do: one volume of the StorageClass `name`, which the kubelet mounts."""
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": ["guest"]}
    spec = {
        "storageClassName": name,
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "local": {"path": path, "fsType": "ext4"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
    }
    node.cluster.apply(
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec}
    )


def test_a_storage_class_is_probed_at_the_restricted_level_and_keeps_its_baselines(node):
    cluster, guest = node.cluster, node.guest
    cluster.run("helm", "uninstall", "diskprobe")
    cluster.run("kubectl", "wait", "--for=delete", "pods", "--all", "--timeout=200s")
    cluster.restricted_namespace("default")
    guest.run("umount /data; mkfs.ext4 -q -F /dev/vdb")
    offer_volume(node, "fast", "/dev/vdb")
    volume = {"name": "fast", "storageClass": "fast", "size": "1Gi", "workloads": WORKLOADS}
    values = {"daemonSet": {"enabled": False}, "volumes": [volume], "config": VALUES["config"]}

    def baseline(metrics):
        return metrics.value("diskprobe_baseline_bytes_per_second", target="fast")

    node.deploy(values, "statefulset/diskprobe-volume-fast")
    metrics = node.wait_for("a baseline", baseline)
    assert (metrics.findings(), metrics.value("diskprobe_state_ok")) == (set(), 1)
    assert metrics.series("diskprobe_target_disk_info", target="fast", device="vdb")
    assert metrics.series("diskprobe_mount_info", target="fast", fstype="ext4", barriers="on")
    assert metrics.series("diskprobe_kernel_info", release=guest.output("uname -r"))
    assert "fast" in node.execute("diskprobe", "baseline", "show")

    guest.run("fsfreeze --freeze $(findmnt --first-only --noheadings --output TARGET /dev/vdb)")
    try:
        node.wait_for("a stall", lambda each: each.value("diskprobe_stall_seconds") > 45)
        [container] = node.status()["containerStatuses"]
        assert (container["ready"], container["restartCount"]) == (True, 0)
    finally:
        guest.run("fsfreeze --unfreeze $(findmnt --first-only --noheadings --output TARGET /dev/vdb)")

    # Too slow to learn again in the time that this check waits.
    node.deploy(
        values | {"config": VALUES["config"] | {"interval": "2m"}}, "statefulset/diskprobe-volume-fast"
    )
    metrics = node.wait_for("the old baseline", lambda each: baseline(each) and measures("fast")(each))
    assert metrics.findings() == set()


def test_the_manuals_sidecar_probes_a_databases_volume_and_sees_none_of_its_files(node):
    cluster = node.cluster
    cluster.run("helm", "uninstall", "diskprobe")
    cluster.run("kubectl", "wait", "--for=delete", "pods", "--all", "--timeout=200s")
    database = {
        "name": "database",
        "image": "localhost/busybox:lab",
        "command": ["sh", "-c", "echo rows >/data/table; sleep 1000000"],
        "securityContext": sidecar()["securityContext"] | {"runAsUser": 999},
        "volumeMounts": [{"name": "data", "mountPath": "/data", "subPath": "database"}],
    }
    spec = {
        "securityContext": {"fsGroup": 999},
        "containers": [database, sidecar()],
        "volumes": [
            {"name": "data", "persistentVolumeClaim": {"claimName": "probe-diskprobe-volume-fast-0"}}
        ],
    }
    # The second start follows the kubelet's recursive change of group and mode.
    for _ in range(2):
        cluster.run("kubectl", "delete", "pods", "--all", "--grace-period=2")
        cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "database"}, "spec": spec})
        cluster.run("kubectl", "wait", "--for=condition=Ready", "pod/database", "--timeout=200s")
        metrics = node.wait_for("a measurement", measures("/volume"))
        assert (metrics.findings(), metrics.value("diskprobe_state_ok")) == (set(), 1)
        assert metrics.series("diskprobe_target_disk_info", device="vdb")
    seen = node.guest.output("ls -A /proc/$(pgrep --oldest --exact diskprobe)/root/volume")
    assert seen.split() == [".diskprobe", "state"]
