//! The lottery: reserving, drawing, and showing the draw to anyone.

mod draw;
pub(super) mod publish;
pub(super) mod reservation;

pub(super) use draw::{draw, numbers_at};
pub(super) use publish::show_draw;
pub(super) use reservation::{reserve, show_reservation};
