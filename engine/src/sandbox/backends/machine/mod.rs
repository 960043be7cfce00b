//! The backend for programs that may be hostile: each sandbox is a virtual machine, restored from a
//! clean snapshot inside a hardened container of another backend's.
//!
//! | File | Holds |
//! |---|---|
//! | `backend` | The [`Backend`](crate::sandbox::backend::Backend), and the trial of KVM |
//! | `start` | A spec as the guest is told it |
//! | `link` | The container's frames as a sandbox's streams and controls |

mod backend;
mod link;
mod start;

pub use backend::MachineBackend;
