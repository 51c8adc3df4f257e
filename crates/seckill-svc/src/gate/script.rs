//! Running Lua scripts.

use std::sync::OnceLock;

use redis::{Cmd, ErrorKind, FromRedisValue, ServerErrorKind};

use super::{Gate, GateError};

pub(super) struct Script {
    source: &'static str,
    hash: OnceLock<String>,
}

impl Script {
    pub const fn new(source: &'static str) -> Self {
        Self {
            source,
            hash: OnceLock::new(),
        }
    }

    /// A call that carries the source; its arguments are still to add.
    pub fn in_full(&self, keys: &[String]) -> Cmd {
        let mut command = redis::cmd("EVAL");
        command.arg(self.source).arg(keys.len()).arg(keys);
        command
    }

    fn by_hash(&self, keys: &[String]) -> Cmd {
        let hash = (self.hash).get_or_init(|| redis::Script::new(self.source).get_hash().into());
        let mut command = redis::cmd("EVALSHA");
        command.arg(hash).arg(keys.len()).arg(keys);
        command
    }
}

impl Gate {
    /// Unlike the library's own helper, this loads a missing script on the one node that needs
    /// it, so it works while another node of a cluster is down.
    pub(super) async fn run<T: FromRedisValue>(
        &self,
        script: &Script,
        keys: &[String],
        add_arguments: impl Fn(&mut Cmd),
    ) -> Result<T, GateError> {
        let finish = |mut command: Cmd| {
            add_arguments(&mut command);
            command
        };
        match self.redis.call(&finish(script.by_hash(keys))).await {
            Err(GateError::Redis(error))
                if error.kind() == ErrorKind::Server(ServerErrorKind::NoScript) => {}
            result => return result,
        }
        self.redis.call(&finish(script.in_full(keys))).await
    }
}
