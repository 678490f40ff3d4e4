//! What the operator asked to have mounted.

use std::path::{Path, PathBuf};

use super::text;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub source: String,
    pub mountpoint: String,
    pub fstype: String,
    pub options: Vec<String>,
}

impl Entry {
    pub fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split_ascii_whitespace();
        let source = text::unescape(fields.next()?);
        let mountpoint: PathBuf = Path::new(&text::unescape(fields.next()?)).components().collect();
        Some(Self {
            source,
            mountpoint: mountpoint.to_str()?.to_owned(),
            fstype: fields.next()?.to_ascii_lowercase(),
            options: text::split_options(fields.next().unwrap_or("defaults")).collect(),
        })
    }

    pub fn is_bind(&self) -> bool {
        self.options.iter().any(|option| option == "bind" || option == "rbind")
    }
}

/// The deepest entry above a path; of two for one mount point, the later that is mounted at boot.
pub fn covering<'a>(entries: &'a [Entry], path: &str) -> Option<&'a Entry> {
    entries
        .iter()
        .filter(|entry| !matches!(entry.fstype.as_str(), "swap" | "ignore") && text::is_under(path, &entry.mountpoint))
        .max_by_key(|entry| (entry.mountpoint.len(), !entry.options.iter().any(|option| option == "noauto")))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_deepest_entry_covers_a_path() {
        let entries = ["/dev/a / ext4 defaults", r"/dev/b /srv/my\040db/ XFS noauto,nofail 0 2", "/dev/c none swap sw"]
            .map(|line| Entry::parse(line).unwrap());
        let entry = covering(&entries, "/srv/my db/probe").unwrap();
        assert_eq!((entry.mountpoint.as_str(), entry.fstype.as_str()), ("/srv/my db", "xfs"));
        assert_eq!(covering(&entries, "/srv/my dbs").unwrap().source, "/dev/a");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn spacing_does_not_change_an_entry(gap in "[ \t]{1,4}", options in "[a-z=0-9]{1,9}(,[a-z]{1,9}){0,3}") {
            let fields = ["/dev/a", "/data", "ext4", &options, "0", "2"];
            let entry = Entry::parse(&fields.join(&gap)).unwrap();
            prop_assert_eq!(entry.options.join(","), options);
            prop_assert_eq!(entry.mountpoint, "/data");
        }
    }
}
