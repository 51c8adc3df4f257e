//! Reading some items' semaphores.

use std::collections::HashMap;

use common::ids::{ItemId, SessionId};

use super::{Gate, GateError, placeholder::item_field, script::Script};

static STOCK: Script = Script::new(include_str!("stock.lua"));

const ITEMS_A_CALL: usize = 1000;

impl Gate {
    /// The units that may still be granted. Items that the gate does not know yet are left out.
    pub async fn stock(
        &self,
        session: SessionId,
        items: &[ItemId],
    ) -> Result<HashMap<ItemId, i32>, GateError> {
        let keys = self.keys.all_of(session);
        let mut stock = HashMap::new();
        for items in items.chunks(ITEMS_A_CALL) {
            let add_fields = |call: &mut redis::Cmd| {
                for item in items {
                    call.arg(&item_field(*item)[..]);
                }
            };
            let units: Option<Vec<Option<i32>>> = self.run(&STOCK, &keys, add_fields).await?;
            let known = items.iter().zip(units.unwrap_or_default());
            stock.extend(known.filter_map(|(item, units)| Some((*item, units?))));
        }
        Ok(stock)
    }
}
