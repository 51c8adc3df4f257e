//! Reading a session's gate: its figures, and its winners.

use std::collections::HashMap;

use common::{
    ids::{ItemId, SessionId},
    time::Millis,
};

use super::{Gate, GateError, keys::Part, placeholder, script::Script};

static LOOK: Script = Script::new(include_str!("look.lua"));

const WINNERS_PAGE: usize = 128;

#[derive(Debug)]
pub struct Look {
    /// Redis's clock.
    pub now: Millis,
    pub revision: i64,
    /// The last entry applied.
    pub cursor: i64,
    /// False while a rebuilt gate replays the log.
    pub open: bool,
    /// Changes whenever the stock or the winners do.
    pub stamp: Vec<u8>,
    /// How many winners' marks there are.
    pub marks: usize,
    pub oldest_hold: Option<Millis>,
    /// Units that may be granted; `None` if the stamp is the one that the caller knows.
    pub stock: Option<HashMap<ItemId, i32>>,
}

/// How far the list of winners has been read.
#[derive(Debug, Default)]
pub struct WinnersRead {
    elements: usize,
    last_id: [u8; 16],
}

impl Gate {
    /// `None` if the session is not uploaded.
    pub async fn look(
        &self,
        session: SessionId,
        known_stamp: &[u8],
    ) -> Result<Option<Look>, GateError> {
        type Reply = (
            i64,
            i64,
            i64,
            i64,
            Vec<u8>,
            usize,
            Option<i64>,
            Option<Vec<(Vec<u8>, i32)>>,
        );
        let keys = self.keys.all_of(session);
        let reply: Option<Reply> = self
            .run(&LOOK, &keys, |call| _ = call.arg(known_stamp))
            .await?;
        let Some((now, revision, cursor, floor, stamp, marks, oldest_hold, stock)) = reply else {
            return Ok(None);
        };
        let by_item =
            |(field, units): (Vec<u8>, i32)| Some((placeholder::read_item_field(&field)?, units));
        Ok(Some(Look {
            now: Millis(now),
            revision,
            cursor,
            open: cursor >= floor,
            stamp,
            marks,
            oldest_hold: oldest_hold.map(Millis),
            stock: stock.map(|stock| stock.into_iter().filter_map(by_item).collect()),
        }))
    }

    /// Passes on the marks that were added since `read`, a page at a time.
    pub async fn read_winners(
        &self,
        session: SessionId,
        read: &mut WinnersRead,
        mut each: impl FnMut(u64),
    ) -> Result<(), GateError> {
        loop {
            // The last element is read again: if it differs, Redis has gone back in time.
            let overlap = read.elements.min(1);
            let start = read.elements - overlap;
            let mut range = redis::cmd("LRANGE");
            range.arg(self.keys.of(session, Part::Winners));
            range.arg(start).arg(start + WINNERS_PAGE - 1);
            let page: Vec<Vec<u8>> = self.redis.call(&range).await?;
            if overlap == 1
                && !page
                    .first()
                    .is_some_and(|last| last.starts_with(&read.last_id))
            {
                *read = WinnersRead::default();
                continue;
            }
            for element in &page[overlap..] {
                let (id, marks) = element
                    .split_first_chunk()
                    .ok_or(GateError::Unreadable("winner"))?;
                marks
                    .as_chunks()
                    .0
                    .iter()
                    .for_each(|mark| each(u64::from_be_bytes(*mark)));
                *read = WinnersRead {
                    elements: read.elements + 1,
                    last_id: *id,
                };
            }
            if page.len() < WINNERS_PAGE {
                return Ok(());
            }
        }
    }
}
