//! Step 2: the requests that wait for a session's next batch, or for their batch's answer.

use std::collections::{HashMap, VecDeque, hash_map::Entry};

use common::{ids::OrderSn, order::Bought, reply::Refusal, time::Millis};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::gate::Ask;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Answer {
    Won {
        order_sn: OrderSn,
        created_at: Millis,
        pay_by: Millis,
    },
    /// This request may yet become an order.
    Pending,
    /// An earlier request of this buyer may.
    Held,
    Refused(Refusal),
    /// Asked for no units, and has no order.
    NothingFound,
}

#[derive(Default)]
pub struct Line(Mutex<State>);

#[derive(Default)]
struct State {
    unsent: VecDeque<Ask>,
    waiters: HashMap<Ask, Waiters>,
    waiting: usize,
    has_runner: bool,
}

struct Waiters {
    first: oneshot::Sender<Answer>,
    /// The same request again while the first is in flight. These travel no further.
    repeats: Vec<oneshot::Sender<Answer>>,
}

pub(super) struct Place {
    pub answer: oneshot::Receiver<Answer>,
    /// The line was idle: whoever joined must start its runner.
    pub needs_runner: bool,
}

impl Line {
    /// `None` if the line is full.
    pub(super) fn join(&self, ask: Ask, most_waiting: usize) -> Option<Place> {
        let (sender, answer) = oneshot::channel();
        let state = &mut *self.0.lock();
        if state.waiting >= most_waiting {
            return None;
        }
        state.waiting += 1;
        match state.waiters.entry(ask) {
            Entry::Occupied(mut same) => same.get_mut().repeats.push(sender),
            Entry::Vacant(new) => {
                state.unsent.push_back(new.key().clone());
                new.insert(Waiters {
                    first: sender,
                    repeats: Vec::new(),
                });
            }
        }
        let needs_runner = !std::mem::replace(&mut state.has_runner, true);
        Some(Place {
            answer,
            needs_runner,
        })
    }

    /// The next batch. After `None` the runner must end.
    pub(super) fn take(&self, limit: usize) -> Option<Vec<Ask>> {
        let state = &mut *self.0.lock();
        let count = limit.min(state.unsent.len());
        state.has_runner = count > 0;
        if state.waiting == 0 {
            // A sale that is over gives its crowd's memory back.
            state.unsent.shrink_to(0);
            state.waiters.shrink_to(0);
        }
        (count > 0).then(|| state.unsent.drain(..count).collect())
    }

    pub(super) fn unsent(&self) -> usize {
        self.0.lock().unsent.len()
    }

    pub(super) fn answer(&self, answers: Vec<(Ask, Answer)>) {
        let mut waiters = Vec::with_capacity(answers.len());
        {
            let state = &mut *self.0.lock();
            for (ask, answer) in answers {
                if let Some(found) = state.waiters.remove(&ask) {
                    state.waiting -= 1 + found.repeats.len();
                    waiters.push((found, ask.num, answer));
                }
            }
        }
        // Sending fails only if the client has hung up, which changes nothing.
        for (Waiters { first, repeats }, num, answer) in waiters {
            for repeat in repeats {
                let answer = match answer {
                    Answer::Won { order_sn, .. } => {
                        Answer::Refused(Refusal::AlreadyBought(Bought { order_sn, num }))
                    }
                    ref other => other.clone(),
                };
                repeat.send(answer).ok();
            }
            first.send(answer).ok();
        }
    }
}
