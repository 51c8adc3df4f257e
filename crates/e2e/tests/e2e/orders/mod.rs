//! `order-svc`: deciding holds, an order's life, and the shop's backend.

mod closing;
mod deciding;
mod desk;
mod events;
mod outages;
mod payments;
mod reading;
mod refunds;
mod selling;
