mod cli;
mod config;
mod daemon;
mod host;
mod matrix;
mod metrics;
mod probe;
mod stats;
mod store;
mod units;
mod verdict;
mod web;

#[cfg(test)]
mod testing;

fn main() -> std::process::ExitCode {
    cli::main()
}
