//! Storage lines of the kernel log, kept for the whole boot because the ring wraps.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use nix::fcntl::OFlag;
use serde::{Deserialize, Serialize};

use super::sources::{Availability, Sources};

/// For each kind, so that a flood of I/O errors cannot push out a line about an option.
const LINES_KEPT: usize = 64;
const LINE_CHARS: usize = 240;
/// A log that grows faster than it is read must not hold the reader.
const RECORDS_PER_READ: usize = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Meaning {
    OptionIgnored,
    OptionRejected,
    /// Still in effect.
    OptionDeprecated,
    BarriersOff,
    PtiOn,
    PtiOff,
    WriteCache,
    Link,
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogLine {
    pub kind: Meaning,
    pub fstype: Option<String>,
    pub device: Option<String>,
    pub option: Option<String>,
    pub text: String,
}

impl LogLine {
    /// Reads one record of /dev/kmsg: `priority,sequence,time,flags;message`.
    pub fn parse(record: &str) -> Option<Self> {
        let (header, message) = record.split_once(';')?;
        // Anyone who can write to the log gets a facility above the kernel's 0.
        let from_kernel = header.split(',').next()?.parse::<u32>().ok()? < 8;
        from_kernel.then(|| Self::classify(message.trim())).flatten()
    }

    fn classify(message: &str) -> Option<Self> {
        let lower = message.to_ascii_lowercase();
        let (speaker, said) = lower.split_once(": ").unwrap_or(("", &lower));
        let fstype = ["xfs", "ext4", "btrfs"].into_iter().find(|fstype| speaker.starts_with(fstype));
        let has = |words: &[&str]| words.iter().any(|word| lower.contains(word));
        let about_option = fstype.and_then(|_| option_line(said));
        let kind = match about_option {
            Some((kind, _)) => kind,
            None if fstype.is_some() && has(&["barriers disabled", "turning off barriers"]) => Meaning::BarriersOff,
            None if speaker.ends_with("page tables isolation") && has(&["disabled"]) => Meaning::PtiOff,
            None if speaker.ends_with("page tables isolation") && has(&["enabled"]) => Meaning::PtiOn,
            None if has(&["write cache: "]) => Meaning::WriteCache,
            None if has(&["sata link up", "limiting sata link speed"]) => Meaning::Link,
            None if has(&["i/o error", "medium error", "remounting filesystem read-only"]) => Meaning::Error,
            None if fstype.is_some() && (speaker.contains("error") || has(&["corrupt", "shutting down"])) => {
                Meaning::Error
            }
            None if speaker.starts_with("nvme") && has(&["timeout", "resetting controller"]) => Meaning::Error,
            None => return None,
        };
        let device = fstype
            .and_then(|_| between(speaker, "(", ")"))
            .and_then(|inner| inner.trim_start_matches("device ").split(' ').next());
        Some(Self {
            kind,
            fstype: fstype.map(str::to_owned),
            device: device.map(str::to_owned),
            option: about_option.map(|(_, option)| option.to_owned()),
            text: message.chars().take(LINE_CHARS).collect(),
        })
    }

    /// Many lines name no device; those may be about any filesystem of their type.
    pub fn concerns(&self, fstype: &str, device: Option<&str>) -> bool {
        self.fstype.as_deref() == Some(fstype) && (self.device.is_none() || self.device.as_deref() == device)
    }
}

fn between<'a>(text: &'a str, before: &str, after: &str) -> Option<&'a str> {
    Some(text.split_once(before)?.1.split_once(after)?.0)
}

fn option_line(said: &str) -> Option<(Meaning, &str)> {
    const FORMS: [(&str, &str, Meaning); 11] = [
        ("", " option is deprecated, ignoring", Meaning::OptionIgnored),
        ("", " is deprecated and has no effect", Meaning::OptionIgnored),
        ("ignoring removed ", " option", Meaning::OptionIgnored),
        ("ignoring deprecated ", " option", Meaning::OptionIgnored),
        ("the '", "' option is deprecated and has no effect", Meaning::OptionIgnored),
        ("unknown mount option [", "]", Meaning::OptionRejected),
        ("unknown parameter '", "'", Meaning::OptionRejected),
        ("unrecognized mount option \"", "\"", Meaning::OptionRejected),
        ("unrecognized mount option '", "'", Meaning::OptionRejected),
        ("", " mount option is deprecated", Meaning::OptionDeprecated),
        ("mount option \"", "\" will be removed", Meaning::OptionDeprecated),
    ];
    FORMS.into_iter().find_map(|(before, after, kind)| Some((kind, between(said, before, after)?)))
}

#[derive(Default)]
pub struct KernelLog {
    reader: Option<BufReader<File>>,
    lines: Vec<LogLine>,
}

impl KernelLog {
    pub fn keep(&mut self, line: LogLine) {
        if self.lines.contains(&line) {
            return;
        }
        let same_kind = |kept: &LogLine| kept.kind == line.kind;
        if self.lines.iter().filter(|kept| same_kind(kept)).count() >= LINES_KEPT
            && let Some(oldest) = self.lines.iter().position(same_kind)
        {
            self.lines.remove(oldest);
        }
        self.lines.push(line);
    }

    /// Takes in what was logged since the last call, and returns all that is kept.
    pub fn refresh(&mut self, path: &Path, sources: &mut Sources) -> Vec<LogLine> {
        let open = || File::options().read(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(path);
        // A read shorter than one record fails.
        let reader = self.reader.take().map_or_else(|| open().map(|file| BufReader::with_capacity(16384, file)), Ok);
        if let Some(mut reader) = sources.record("kernel_log", reader) {
            let mut record = Vec::new();
            for _ in 0..RECORDS_PER_READ {
                record.clear();
                match reader.read_until(b'\n', &mut record).map_err(|error| error.kind()) {
                    Ok(0) | Err(ErrorKind::WouldBlock) => break,
                    Ok(_) => {
                        LogLine::parse(&String::from_utf8_lossy(&record)).into_iter().for_each(|line| self.keep(line))
                    }
                    // The ring overwrote what we had not read; the next read goes on from what is left.
                    Err(ErrorKind::BrokenPipe) => {}
                    Err(_) => {
                        sources.set("kernel_log", Availability::Failed, 0);
                        break;
                    }
                }
            }
            self.reader = Some(reader);
        }
        self.lines()
    }

    pub fn lines(&self) -> Vec<LogLine> {
        self.lines.clone()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Meaning::*;
    use super::*;

    fn logged(message: &str) -> Option<LogLine> {
        LogLine::parse(&format!("4,1,100,-;{message}\n"))
    }

    #[test]
    fn each_log_form_gives_its_meaning() {
        let cases = [
            ("XFS (sdb): nobarrier option is deprecated, ignoring.", OptionIgnored, Some("sdb"), Some("nobarrier")),
            ("XFS (vdb1): unknown mount option [nobarrier].", OptionRejected, Some("vdb1"), Some("nobarrier")),
            ("xfs: Unknown parameter 'nobarrier'", OptionRejected, None, Some("nobarrier")),
            ("XFS: ikeep mount option is deprecated.", OptionDeprecated, None, Some("ikeep")),
            ("EXT4-fs: Ignoring removed nobh option", OptionIgnored, None, Some("nobh")),
            ("EXT4-fs (sda1): barriers disabled", BarriersOff, Some("sda1"), None),
            ("BTRFS info (device sda state M): turning off barriers", BarriersOff, Some("sda"), None),
            ("EXT4-fs error (device dm-2): ext4_lookup:1: bad inode", Error, Some("dm-2"), None),
            ("Kernel/User page tables isolation: disabled on command line.", PtiOff, None, None),
        ];
        for (message, kind, device, option) in cases {
            let line = logged(message).unwrap();
            assert_eq!((line.kind, line.device.as_deref(), line.option.as_deref()), (kind, device, option));
        }
        assert_eq!(logged("usb 1-1: new high-speed USB device"), None);
    }

    #[test]
    fn a_flood_of_errors_keeps_the_line_about_an_option() {
        let mut log = KernelLog::default();
        log.keep(logged("EXT4-fs: Ignoring removed nobh option").unwrap());
        for sector in 0..1000 {
            log.keep(logged(&format!("I/O error, dev sda, sector {sector}")).unwrap());
        }
        assert_eq!((log.lines.len(), log.lines[0].kind), (LINES_KEPT + 1, OptionIgnored));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn only_the_kernel_is_believed(priority in 0u32..200, noise in "\\PC{0,30}") {
            let record = format!("{priority},1,1,-;XFS (sdb): nobarrier option is deprecated, ignoring.{noise}");
            prop_assert_eq!(LogLine::parse(&record).is_some(), priority < 8);
        }
    }
}
