//! Decides orders and keeps the ledger.
