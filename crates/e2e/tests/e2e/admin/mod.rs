//! Running a sale through the admin API.

mod access;
mod files;
mod items;
mod orders;
mod sessions;

use e2e::{Api, Sale, TestApp};
use serde_json::Value;

async fn small_app() -> TestApp {
    TestApp::builder().instances(1, 1).start().await
}

fn session_path(sale: &Sale) -> String {
    format!("/admin/sessions/{}", sale.session_id)
}

fn item_path(sale: &Sale) -> String {
    format!("/admin/items/{}", sale.kill_id)
}

/// One field of every row of a list, read two rows at a time. `path` ends in `?` or `&`.
async fn listed(admin: &Api, path: &str, field: &str) -> Vec<Value> {
    let (mut values, mut after) = (Vec::new(), String::new());
    loop {
        let page = admin.get(&format!("{path}limit=2&after={after}")).await;
        let rows = page.expect("ok");
        values.extend(
            rows.as_array()
                .unwrap()
                .iter()
                .map(|row| row[field].clone()),
        );
        match page.body["next"].as_str() {
            Some(next) => after = next.to_owned(),
            None => return values,
        }
    }
}
