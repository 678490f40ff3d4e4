# The arguments that each command takes. Words in capitals stand for any word.
diskprobe: [--help, --version, -V, -h]
diskprobe baseline accept: [--state-dir DIR, --target NAME, --under-load]
diskprobe baseline reset: [--state-dir DIR, --target NAME]
diskprobe baseline show: [--format json, --format table, --state-dir DIR, --target NAME]
diskprobe baseline undo: [--state-dir DIR, --target NAME]
diskprobe check-config: [--format json, --format table, --web.config.file FILE, FILE]
diskprobe compare: [--config FILE, --fail-on degraded, --fail-on durability, --fail-on faster, --fail-on finding,
  --fail-on unknown, --format html, --format json, --format table, --redact, BEFORE AFTER]
diskprobe completions: [bash, elvish, fish, powershell, zsh]
diskprobe fleet: [--config FILE, --fail-on degraded, --fail-on durability, --fail-on faster, --fail-on finding,
  --fail-on unknown, --format json, --format table, one two]
diskprobe history: [--all, --changes, --format json, --format table, --since 2h, --state-dir DIR, --target NAME,
  --workload NAME]
diskprobe hold: [--for 1s, --reason TEXT, --state-dir DIR, --target NAME]
diskprobe inspect: [--fail-on degraded, --fail-on durability, --fail-on faster, --fail-on finding,
  --fail-on unknown, --format json, --format prometheus, --format table, --path.procfs DIR, --path.rootfs DIR,
  --path.sysfs DIR, --root DIR, one two]
diskprobe man: [DIR]
diskprobe matrix: [--device DEV, --dir DIR, --direct-io, --dry-run, --erase, --format csv, --format html,
  --format json, --format table, --repeats 1, --restart, PLAN]
diskprobe pause: [--for 1s, --state-dir DIR, --target NAME]
diskprobe probe: [--config FILE, --duration 1s, --fail-on degraded, --fail-on durability, --fail-on faster,
  --fail-on finding, --fail-on unknown, --file-size 1MiB, --format json, --format prometheus, --format table,
  --path.procfs DIR, --path.rootfs DIR, --path.sysfs DIR, --precision 5%, --root DIR, --runs 1, --suite durability,
  --suite sync-clients, --suite upgrade, --workload NAME, one two]
diskprobe replay: [--config FILE, --format json, --format table, RUNS]
diskprobe resume: [--state-dir DIR, --target NAME]
diskprobe run: [--config FILE, --interval 1s, --log.format json, --log.format logfmt, --log.format text,
  --log.level debug, --log.level error, --log.level info, --log.level warn, --path.procfs DIR, --path.rootfs DIR,
  --path.sysfs DIR, --root DIR, --state-dir DIR, --web.config.file FILE, "--web.listen-address 127.0.0.1:1",
  one two]
diskprobe status: [--fail-on degraded, --fail-on durability, --fail-on faster, --fail-on finding, --fail-on unknown,
  --format html, --format json, --format table, --redact, --state-dir DIR, --target NAME, --timeout 1s, --wait]
