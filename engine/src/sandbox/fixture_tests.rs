//! Tests the fixtures on the interpreters that a sandbox's image has.
//!
//! A runner tests the linked stages each time it starts. These tests take many seconds, so they run
//! only when someone asks.

use sentinelsandbox_protocol::{InterpreterName, classes};

use super::error::SandboxError;
use super::pool::Pool;
use super::spec::RunnerTask;

/// How one class fared on one installed interpreter: its attack must have an effect, and its
/// control must serve a legitimate input.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FixtureTest {
    /// The class whose fixture was tested.
    pub class: String,
    /// The interpreter that it was tested on.
    pub interpreter: InterpreterName,
    /// What went wrong, if anything did.
    pub fault: Option<String>,
}

/// Runs every contract's tests of the interpreters that the pool's sandboxes have.
pub async fn test_fixtures(pool: &Pool) -> Result<Vec<FixtureTest>, SandboxError> {
    let mut tests = Vec::new();
    if pool.isolation().installed_names.is_empty() {
        return Ok(tests);
    }
    let mut sandbox = pool.take_for(RunnerTask::InstalledTests).await?;
    for contract in classes::contracts() {
        for result in sandbox.test_installed(contract).await? {
            tests.push(FixtureTest {
                class: result.class,
                interpreter: result.interpreter,
                fault: result.fault,
            });
        }
    }
    Ok(tests)
}
