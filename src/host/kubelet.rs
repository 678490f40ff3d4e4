//! What the kubelet's paths say of a mount. Its own folder differs between distributions, so only the rest counts.

/// Volumes of these kinds are a pod's own, and live on the node's filesystem or in memory.
const NOT_PERSISTENT: [&str; 7] =
    ["configmap", "downward-api", "empty-dir", "git-repo", "image", "projected", "secret"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place<'a> {
    /// Where a driver mounts a volume once for the node. Only older kubelets put its name in the path.
    Staged(Option<&'a str>),
    /// Where one pod gets a volume.
    Published(&'a str),
    /// Anything else of one pod's, such as a `subPath`.
    InPod,
}

impl<'a> Place<'a> {
    pub fn of(mountpoint: &'a str) -> Option<Self> {
        let parts = Vec::from_iter(mountpoint.split('/'));
        (0..parts.len()).find_map(|start| Self::at(&parts[start..]))
    }

    fn at(parts: &[&'a str]) -> Option<Self> {
        match parts {
            ["pods", _, "volumes", plugin, name] | ["pods", _, "volumes", plugin, name, "mount"] => {
                let (_, kind) = plugin.split_once('~')?;
                Some(if NOT_PERSISTENT.contains(&kind) { Self::InPod } else { Self::Published(name) })
            }
            ["pods", _, "volume-subpaths", ..] => Some(Self::InPod),
            ["plugins", "kubernetes.io", "csi", "pv", name, "globalmount", ..] => Some(Self::Staged(Some(name))),
            ["plugins", "kubernetes.io", _, ..] => Some(Self::Staged(None)),
            _ => None,
        }
    }

    pub fn volume(self) -> Option<&'a str> {
        match self {
            Self::Staged(name) => name,
            Self::Published(name) => Some(name),
            Self::InPod => None,
        }
    }
}
