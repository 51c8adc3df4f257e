//! The seckill command.
