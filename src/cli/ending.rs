//! How a command ends.

use anyhow::Result;

/// How a command that understood its input ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Fine,
    /// A collapse, or no evidence that all is well.
    Trouble,
    /// Of a command that has exit codes of its own.
    Code(u8),
}

impl Ending {
    pub fn trouble_if(trouble: bool) -> Self {
        if trouble { Self::Trouble } else { Self::Fine }
    }
}

/// Returns without waiting for anything that is still blocked.
pub fn block_on<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(future);
    runtime.shutdown_background();
    result
}
