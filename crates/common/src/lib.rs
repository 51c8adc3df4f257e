//! What several seckill crates share.
