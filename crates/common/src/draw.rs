//! A lottery's draw, as the service makes it and as anyone can repeat it.

use std::{fmt, str::FromStr};

use aws_lc_rs::digest::{Context, SHA256};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{
    ids::{KillId, from_text_or_number},
    time::Millis,
};

/// Bytes that travel as hex digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hex<const BYTES: usize>(pub [u8; BYTES]);

/// A buyer's anonymous name in one draw.
pub type Entry = Hex<16>;
pub type Hash = Hex<32>;
pub type Seed = Hex<32>;

impl<const BYTES: usize> FromStr for Hex<BYTES> {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let mut bytes = [0; BYTES];
        hex::decode_to_slice(text, &mut bytes)
            .map_err(|_| format!("must be {} hex digits", BYTES * 2))?;
        Ok(Self(bytes))
    }
}

impl<const BYTES: usize> fmt::Display for Hex<BYTES> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl<const BYTES: usize> Serialize for Hex<BYTES> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de, const BYTES: usize> Deserialize<'de> for Hex<BYTES> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text_or_number(deserializer)
    }
}

/// The reply of `GET /draws/{killId}`.
#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Draw {
    pub kill_id: KillId,
    /// SHA-256 of the seed, public before entries open.
    #[schema(value_type = String)]
    pub seed_hash: Hash,
    pub reserve_start: Option<Millis>,
    pub draw_time: Option<Millis>,
    pub entry_count: i32,
    /// `null` until the draw, as are `seed` and `entriesHash`.
    pub drawn_at: Option<Millis>,
    #[schema(value_type = Option<String>)]
    pub seed: Option<Seed>,
    /// SHA-256 of all entries, sorted and joined.
    #[schema(value_type = Option<String>)]
    pub entries_hash: Option<Hash>,
    /// How many have had a turn.
    pub called: i32,
    /// One page of the entries, in the order of the draw.
    #[schema(value_type = Vec<String>)]
    pub entries: Vec<Entry>,
}

fn sha256<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Hash {
    let mut context = Context::new(&SHA256);
    parts.into_iter().for_each(|part| context.update(part));
    let mut hash = [0; 32];
    hash.copy_from_slice(context.finish().as_ref());
    Hex(hash)
}

pub fn seed_hash(seed: &Seed) -> Hash {
    sha256([&seed.0[..]])
}

/// The lowest lot wins. It depends on all entries, so nobody can know it while they may change.
pub fn lot(seed: &Seed, entries_hash: &Hash, entry: &Entry) -> Hash {
    sha256([&seed.0[..], &entries_hash.0, &entry.0])
}

pub struct Outcome {
    pub entries_hash: Hash,
    /// Indexes into the entries given, the first drawn first.
    pub order: Vec<usize>,
}

pub fn draw(seed: &Seed, entries: &[Entry]) -> Outcome {
    let mut sorted: Vec<u128> = (entries.iter().map(|it| u128::from_be_bytes(it.0))).collect();
    sorted.sort_unstable();
    let joined: Vec<[u8; 16]> = sorted.into_iter().map(u128::to_be_bytes).collect();
    let entries_hash = sha256([joined.as_flattened()]);

    let lots = entries.iter().map(|entry| lot(seed, &entries_hash, entry));
    let mut lots: Vec<(Hash, usize)> = lots.zip(0..).collect();
    lots.sort_unstable();
    Outcome {
        entries_hash,
        order: lots.into_iter().map(|(_, index)| index).collect(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn drawn(seed: &Seed, entries: &[Entry]) -> Vec<Entry> {
        let order = draw(seed, entries).order.into_iter();
        order.map(|index| entries[index]).collect()
    }

    /// The expected values come from Python's hashlib, following the manual.
    #[test]
    fn the_draw_follows_the_published_recipe() {
        let entries = [3, 1, 4, 2, 5].map(|byte| Hex([byte; 16]));
        let outcome = draw(&Hex([7; 32]), &entries);
        assert_eq!(
            outcome.entries_hash.to_string(),
            "444df0f744975135ddabe0982e3e211fe6f51561a2b95cf646b5795fb624c960"
        );
        assert_eq!(outcome.order, [2, 0, 3, 4, 1]);
    }

    #[test]
    fn every_entry_is_as_likely_to_come_first() {
        let entries: Vec<Entry> = (0..10).map(|byte| Hex([byte; 16])).collect();
        let mut firsts = [0; 10];
        for round in 0..3000u32 {
            firsts[draw(&sha256([&round.to_be_bytes()[..]]), &entries).order[0]] += 1;
        }
        // Four standard deviations around 300.
        assert!(firsts.iter().all(|n| (234..366).contains(n)), "{firsts:?}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(6), ..ProptestConfig::default() })]

        #[test]
        fn everyone_is_drawn_once_whatever_the_order_of_arrival(
            seed: [u8; 32],
            arrivals in prop::collection::hash_set(any::<[u8; 16]>().prop_map(Hex), 0..60)
                .prop_map(|set| { let mut all = Vec::from_iter(set); all.sort(); all })
                .prop_shuffle(),
        ) {
            let mut sorted = arrivals.clone();
            sorted.sort();
            let mut order = drawn(&Hex(seed), &arrivals);
            prop_assert_eq!(&order, &drawn(&Hex(seed), &sorted));
            order.sort();
            prop_assert_eq!(order, sorted);
        }
    }
}
