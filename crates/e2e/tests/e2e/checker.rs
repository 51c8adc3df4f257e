//! The fault run means something only if its checker finds planted damage.

use e2e::TestApp;
use e2e::chaos::{
    Act, Call, Evidence, History, Item, Ledger, Mode, Order, Promise, Site, Status, Trial,
};
use serde_json::{Value, json};

const LOTTERY: &str = "1-1";
const QUEUE: &str = "2-1";
const LET_IN_AT: i64 = 10;
const BOUGHT_AT: i64 = 20;

#[tokio::test]
async fn the_checker_finds_each_kind_of_damage() {
    let app = TestApp::builder().instances(1, 1).start().await;
    let trial = Trial::start(Site::of(&app), 1).await;
    trial.wait_for_wins(10).await;
    let sound = trial.finish().await;
    sound.assert_promises_kept();

    let paid = |order: &Order| order.status == Status::Paid;
    let place = sound.ledger.orders.iter().rposition(paid).unwrap();
    let order = &sound.ledger.orders[place];
    let finds = |promise: Promise, damage: &dyn Fn(&mut Evidence)| {
        let mut evidence = sound.clone();
        damage(&mut evidence);
        let found = evidence.violations();
        let named = found.iter().any(|violation| violation.promise == promise);
        assert!(named, "{promise:?} is not among {found:?}");
    };
    finds(Promise::NeverOversold, &|it| {
        it.ledger.items.get_mut(&order.kill_id).unwrap().total -= 1;
    });
    finds(Promise::AWinIsAnOrder, &|it| {
        it.ledger.orders.remove(place);
    });
    finds(Promise::AWinIsAnOrder, &|it| {
        it.ledger.orders[place].status = Status::Cancelled;
    });
    finds(Promise::OneOrderOnTheTermsShown, &|it| {
        it.ledger.orders.push(order.clone());
    });
    finds(Promise::OneOrderOnTheTermsShown, &|it| {
        it.ledger.orders[place].price += 1;
    });
    finds(Promise::RefusalsAreFinal, &|it| {
        for call in &mut it.history.0 {
            if call.buyer == order.buyer && matches!(call.act, Act::Kill { .. }) {
                call.reason = "unavailable".to_owned();
            }
        }
    });
    finds(Promise::MoneyIsNeverDropped, &|it| {
        (it.ledger.payments).retain(|_, payment| payment.order_sn != order.order_sn);
    });
    finds(Promise::MoneyIsNeverDropped, &|it| {
        it.ledger.orders[place].status = Status::Expired;
    });
}

/// Ann is drawn ahead of Bob, and Cyd is let in from a waiting room. Both buy. It is made up, as a
/// real trial takes long to reach a draw, and may sell nothing by it.
fn fair_sales() -> Evidence {
    let call = |buyer: &str, kill_id: &str, act: Act, data: Value| Call {
        buyer: buyer.to_owned(),
        kill_id: kill_id.to_owned(),
        act,
        sent: LET_IN_AT,
        answered: LET_IN_AT,
        reason: "ok".to_owned(),
        data,
    };
    let entry = |entry: &str| json!({"entry": entry, "seedHash": "hash"});
    let draw = json!({"seed": "seed", "seedHash": "hash", "entries": ["a", "b"]});
    let (ask, admitted) = (Act::Queue { ticket: None }, json!({"status": "admitted"}));
    let mut calls = vec![
        call("ann", LOTTERY, Act::Reserve, entry("a")),
        call("bob", LOTTERY, Act::Reserve, entry("b")),
        call("ann", LOTTERY, Act::ReadDraw, draw.clone()),
        call("bob", LOTTERY, Act::ReadDraw, draw),
        call("cyd", QUEUE, ask, admitted),
    ];
    let mut ledger = Ledger {
        items: [].into(),
        orders: Vec::new(),
        payments: [].into(),
        turns: [((LOTTERY.to_owned(), "ann".to_owned()), (0, LET_IN_AT))].into(),
        events: Vec::new(),
    };
    for (buyer, kill_id, mode) in [("ann", LOTTERY, Mode::Lottery), ("cyd", QUEUE, Mode::Queue)] {
        let (total, limit, num, price) = (1, 1, 1, 990);
        let won = json!({"orderSn": buyer, "num": num, "amount": "9.90"});
        calls.push(Call {
            answered: BOUGHT_AT,
            reason: "won".to_owned(),
            ..call(buyer, kill_id, Act::Kill { num, price }, won)
        });
        let item = Item { total, limit, mode };
        ledger.items.insert(kill_id.to_owned(), item);
        ledger.orders.push(Order {
            order_sn: buyer.to_owned(),
            kill_id: kill_id.to_owned(),
            buyer: buyer.to_owned(),
            num,
            price,
            status: Status::Unpaid,
            created: BOUGHT_AT,
            pay_by: BOUGHT_AT + 1000,
        });
    }
    Evidence {
        history: History(calls),
        ledger,
        unsettled: None,
    }
}

#[test]
fn the_checker_finds_each_unfair_turn() {
    fair_sales().assert_promises_kept();
    let finds = |complaint: &str, damage: fn(&mut Evidence)| {
        let mut evidence = fair_sales();
        damage(&mut evidence);
        let found = evidence.violations();
        let [violation] = &found[..] else {
            panic!("expected only `{complaint}`, got {found:?}");
        };
        assert_eq!(violation.promise, Promise::TurnsAreFair);
        assert!(violation.what.contains(complaint), "{violation}");
    };
    finds("never drawn", |it| {
        it.history.0.retain(|call| call.act != Act::ReadDraw);
    });
    finds("became", |it| {
        it.history.0[2].data["entries"] = json!(["b", "a"]);
    });
    finds("does not bear out", |it| {
        it.history.0[1].data["entry"] = json!("lost");
    });
    finds("does not bear out", |it| {
        it.history.0[1].data["seedHash"] = json!("another");
    });
    finds("its turn was None", |it| it.ledger.turns.clear());
    finds("its turn was Some", |it| {
        let (place, _) = it.ledger.turns.values_mut().next().unwrap();
        *place = 1;
    });
    finds("its turn was Some", |it| {
        let (_, time) = it.ledger.turns.values_mut().next().unwrap();
        *time = BOUGHT_AT + 1;
    });
    finds("not let in", |it| {
        it.history.0[4].data["status"] = json!("waiting");
    });
    finds("not let in", |it| it.history.0[4].answered = BOUGHT_AT + 1);
}
