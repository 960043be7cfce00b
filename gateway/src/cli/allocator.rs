//! Makes the C library give large blocks of memory back as soon as they are freed.
//!
//! Left alone, glibc keeps blocks of up to 32 MB for each thread that has used one. A server that
//! holds one large body at a time would then grow by a body for each of its threads.

use std::env;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// The size from which a block is returned when it is freed. An admin's own value stands.
const LARGE_BLOCK: (&str, &str) = ("MALLOC_MMAP_THRESHOLD_", "1048576");
/// How much free memory a thread's heap may keep. Setting the other would leave this at 128 kB.
const KEPT_FREE: (&str, &str) = ("MALLOC_TRIM_THRESHOLD_", "2097152");

/// Replaces this process with itself, since glibc reads its settings only at the start.
pub fn restart_with_limits() -> io::Result<()> {
    if env::var_os(LARGE_BLOCK.0).is_some() {
        return Ok(());
    }
    let mut arguments = env::args_os();
    Err(Command::new(env::current_exe()?)
        .arg0(arguments.next().unwrap_or_default())
        .args(arguments)
        .envs([LARGE_BLOCK, KEPT_FREE])
        .exec())
}
