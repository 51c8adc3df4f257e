//! What an audit finds.

use common::ids::{KillId, SessionId, SkuId};
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
#[schema(as = AuditReport)]
pub struct Report {
    pub ok: bool,
    /// The gravest first; at most 1000.
    pub problems: Vec<Problem>,
    pub checked: Checked,
}

#[derive(Serialize, ToSchema)]
pub struct Checked {
    pub sessions: usize,
    pub items: usize,
    pub orders: i64,
}

/// From the gravest to the mildest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ProblemKind)]
pub enum Kind {
    Oversold,
    DuplicateOrder,
    OverLimit,
    WrongPrice,
    PaymentMismatch,
    TakenMismatch,
    PaidMismatch,
    LogGap,
    LogMismatch,
    GateAhead,
    StockMismatch,
    StrayPlaceholder,
    MissingPlaceholder,
    StaleDefinition,
    GateBehind,
    StuckHold,
    OverdueOrder,
    DeadLetters,
    Unchecked,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Problem {
    pub kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_id: Option<SessionId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kill_id: Option<KillId>,
    pub message: String,
}

impl Kind {
    pub fn overall(self, message: impl Into<String>) -> Problem {
        Problem {
            kind: self,
            session_id: None,
            kill_id: None,
            message: message.into(),
        }
    }

    pub fn in_session(self, session: SessionId, message: impl Into<String>) -> Problem {
        Problem {
            session_id: Some(session),
            ..self.overall(message)
        }
    }

    pub fn in_item(self, session: SessionId, sku: SkuId, message: impl Into<String>) -> Problem {
        Problem {
            kill_id: Some(KillId { session, sku }),
            ..self.in_session(session, message)
        }
    }
}
