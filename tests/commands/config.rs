//! `check-config` on the example.

use std::fs;

use crate::support::{Run, diskprobe, folder, repo, write};

const EXAMPLE: &str = "config/diskprobe.example.yaml";

#[test]
fn check_config_says_what_would_run_and_what_it_would_write() {
    insta::assert_snapshot!("check_config", diskprobe(["check-config"]).arg(repo(EXAMPLE)).exits(0).stdout);
}

#[test]
fn the_writes_of_a_day_are_those_of_the_rounds_and_the_beats() {
    let plan = diskprobe(["check-config"]).arg(repo(EXAMPLE)).json(0);
    assert_eq!(plan["targets"][0]["bytes_per_day"], 288 * (64 * 16384 + 100 * 8192) + 86400 * 4096);
}

#[test]
fn a_config_saved_on_windows_is_the_same_config() {
    let folder = folder();
    let example = fs::read_to_string(repo(EXAMPLE)).unwrap();
    let saved = write(&folder, "saved.yaml", format!("\u{feff}{}", example.replace('\n', "\r\n")));
    let plan = |file| diskprobe(["check-config"]).arg(file).json(0);
    assert_eq!(plan(saved), plan(repo(EXAMPLE)));
}
