//! The catalog, the gate and the admin API.
