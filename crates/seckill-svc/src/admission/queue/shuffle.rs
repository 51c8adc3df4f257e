//! From a buyer's number in order of arrival to a place in line, and back.
//!
//! The early numbers are shuffled by the swap-or-not cipher of Hoang, Morris and Rogaway. It gives
//! any one place without the others, so a ticket becomes a position with no table and no I/O.

use xxhash_rust::xxh3::xxh3_64;

use crate::admission::line::Line;

const ROUNDS: u8 = 64;

pub(super) fn place_of(line: &Line, number: i32) -> i32 {
    permute(&line.seed, line.shuffled.unwrap_or(0), number, 0..ROUNDS)
}

pub(in crate::admission) fn number_at(line: &Line, place: i32) -> i32 {
    permute(
        &line.seed,
        line.shuffled.unwrap_or(0),
        place,
        (0..ROUNDS).rev(),
    )
}

/// Each round is its own inverse, so the rounds backwards undo them all.
fn permute(seed: &[u8; 32], size: i32, index: i32, rounds: impl Iterator<Item = u8>) -> i32 {
    if !(0..size).contains(&index) {
        return index;
    }
    let mut input = [0; 41];
    input[..32].copy_from_slice(seed);
    let mut random = |round: u8, value: u64| {
        input[32] = round;
        input[33..].copy_from_slice(&value.to_be_bytes());
        xxh3_64(&input)
    };
    let size = size as u64;
    rounds.fold(index as u64, |index, round| {
        let partner = (random(round, u64::MAX) % size + size - index) % size;
        let swaps = random(round, index.max(partner)) & 1 == 1;
        if swaps { partner } else { index }
    }) as i32
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(6), ..ProptestConfig::default() })]

        #[test]
        fn every_early_number_gets_an_early_place_of_its_own(seed: [u8; 32], size in 0..80i32) {
            for number in 0..size + 3 {
                let place = permute(&seed, size, number, 0..ROUNDS);
                prop_assert!(place == number || place.max(number) < size);
                prop_assert_eq!(permute(&seed, size, place, (0..ROUNDS).rev()), number);
            }
        }
    }

    #[test]
    fn coming_first_is_no_advantage() {
        let (mut random, mut tenths) = (StdRng::seed_from_u64(6), [0; 10]);
        for _ in 0..30 {
            let seed = random.random();
            for number in 0..100 {
                tenths[permute(&seed, 10_000, number, 0..ROUNDS) as usize / 1000] += 1;
            }
        }
        // Four standard deviations around 300.
        assert!(tenths.iter().all(|n| (234..366).contains(n)), "{tenths:?}");
    }
}
