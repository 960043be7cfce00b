//! Proves the isolation by having a real sandbox attempt each thing that it must not be able to do.
//!
//! Every backend is asked the same promises. Its capabilities say which of them it can prove, and
//! the others are reported as unprovable.

mod promises;
mod prover;

pub use prover::{Proof, prove};
