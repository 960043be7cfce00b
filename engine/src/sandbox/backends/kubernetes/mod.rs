//! The backend for a cluster: a single-use pod for each sandbox, and no Docker socket.
//!
//! Only this folder knows Kubernetes's API. [`sentinelsandbox_fixtures::pod`] is the other end.
//!
//! | File | Holds |
//! |---|---|
//! | `backend` | The [`Backend`](crate::sandbox::backend::Backend), and whether pods can be had |
//! | `launcher` | A pod's way from its creation to its streams, with the proof of its network |
//! | `manifest` | A spec as a pod's manifest |
//! | `pods` | The requests to the API server, and its errors |
//! | `abandoned` | Which pods any worker may remove |

mod abandoned;
mod backend;
mod launcher;
mod manifest;
mod pods;

pub use backend::KubernetesBackend;
