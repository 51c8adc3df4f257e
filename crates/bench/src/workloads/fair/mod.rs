//! What limits cost, and what lotteries and waiting rooms achieve.

mod barred;
mod lines;
mod overload;
mod scripts;

use lines::Mode;

use super::{CONNECTIONS, PRODUCT, Workload, crowds, refusals, wins};
use crate::contenders::Product;

const LIMITS_OFF: &[(&str, &str)] = &[("SECKILL_BUYER_RATE", "0"), ("SECKILL_LAPSE_LIMIT", "0")];

pub fn workloads() -> Vec<Workload> {
    let overload = |name, about, instance| {
        Workload::new(name, about)
            .with("three times the peak", async move |rig| {
                overload::flood(rig, instance).await
            })
            .with("the peak", async move |rig| {
                overload::peak(rig, instance).await
            })
    };
    vec![
        Workload::new(
            "scripts",
            "Replies while 100 scripts race 10,000 people for 100 units",
        )
        .with("first come", async |rig| {
            scripts::race(rig, Mode::FirstCome).await
        })
        .with("lottery", async |rig| {
            scripts::race(rig, Mode::Lottery).await
        })
        .with("queue", async |rig| scripts::race(rig, Mode::Queue).await),
        Workload::new("barred-ban", "Refusals of 100,000 banned buyers")
            .with("banned", barred::banned)
            .with("sold out", barred::sold_out),
        Workload::new("barred-draw", "Refusals of buyers who were not drawn")
            .with("not drawn", barred::not_drawn)
            .with("sold out", barred::sold_out),
        Workload::new("limits-win", "Wins with the limits on and off")
            .with("on", async |rig| {
                wins::one_item(rig, Product::start(rig).await?, CONNECTIONS).await
            })
            .with("off", async |rig| {
                wins::one_item(
                    rig,
                    Product::start_with(rig, LIMITS_OFF).await?,
                    CONNECTIONS,
                )
                .await
            }),
        Workload::new(
            "limits-late",
            "Sold-out refusals with the limits on and off",
        )
        .with("on", async |rig| {
            refusals::sold_out(rig, Product::start(rig).await?).await
        })
        .with("off", async |rig| {
            refusals::sold_out(rig, Product::start_with(rig, LIMITS_OFF).await?).await
        }),
        overload("flood-full", "Wins under overload", overload::DEFAULT),
        overload(
            "flood-slow",
            "Wins under overload, slowed to batches of one",
            overload::SLOWED,
        ),
        Workload::new("draw", "A lottery's draw of a million entries").with(PRODUCT, lines::draw),
        Workload::new("strangers", "Memory under ten million distinct buyers")
            .with(PRODUCT, crowds::strangers)
            .once_on_request(),
    ]
}
