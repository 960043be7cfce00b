//! A type for each kind of id, so that one cannot be passed for another.
//!
//! Each is a plain string in JSON and in SQL. Some ids share their text by convention, and each
//! convention is a method here.

use std::fmt;

use anyhow::Result;
use serde::{Deserialize, Serialize};

/// What stands for a connector's id and name on anything that an analyst submits. It is not a valid
/// name, so no connector can have it.
pub const PASTED: &str = "(pasted)";

macro_rules! id_types {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, sea_orm::DeriveValueType)]
        #[serde(transparent)]
        pub struct $name(String);

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text)
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.pad(&self.0)
            }
        }

        impl From<&$name> for sea_orm::Value {
            fn from(id: &$name) -> Self {
                id.clone().into()
            }
        }

        // SeaORM requires this of a primary key, but calls it only for one that counts up.
        impl sea_orm::TryFromU64 for $name {
            fn try_from_u64(_: u64) -> Result<Self, sea_orm::DbErr> {
                Err(sea_orm::DbErr::ConvertFromU64(stringify!($name)))
            }
        }
    )*};
}

id_types! {
    /// The id of one call to the advisor's model.
    AdviceId;
    /// The gateway's own id for a stored alert or file. The sender's id for an alert is plain text.
    AlertId;
    /// The id of a request for a deep run.
    ApprovalId;
    /// The id of a campaign.
    CampaignId;
    /// The id of a connector. Unlike its name, it is never used again.
    ConnectorId;
    /// The id of one verdict's way to one destination.
    DeliveryId;
    /// The id of a job, and so of its verdict and listing.
    JobId;
    /// The id of an analyst's note on a job.
    NoteId;
    /// The id of one accepted request.
    ReceiptId;
    /// The id of a suppression.
    SuppressionId;
    /// The id of a user.
    UserId;
    /// The id under which one worker task holds its leases.
    WorkerId;
}

impl AlertId {
    /// The id of the job that is queued when the alert or file arrives.
    pub fn first_job(&self) -> JobId {
        JobId(self.0.clone())
    }
}

impl JobId {
    /// The receipt of a job that came in no request, such as a replay. It is delivered by itself.
    pub fn own_receipt(&self) -> ReceiptId {
        ReceiptId(self.0.clone())
    }

    /// The id of the campaign that starts with this job.
    pub fn own_campaign(&self) -> CampaignId {
        CampaignId(self.0.clone())
    }
}

impl ConnectorId {
    /// The id that an analyst's submissions are filed under.
    pub fn pasted() -> Self {
        Self(PASTED.to_owned())
    }

    /// The id as a part of a fingerprint.
    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }
}
