//! The API's description says what the services serve.

use std::collections::BTreeSet;
use std::path::Path;

use e2e::{Service, TestApp, send};
use reqwest::Method;
use serde_json::Value;

/// For browsers and Prometheus, not for programs that call the API.
const NOT_API: [&str; 1] = ["/metrics"];
const METHODS: [Method; 5] = [
    Method::GET,
    Method::POST,
    Method::PUT,
    Method::PATCH,
    Method::DELETE,
];

/// A router cannot list its paths, so they are read from the source.
fn routed_paths(folder: &Path, paths: &mut BTreeSet<String>) {
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            routed_paths(&path, paths);
        } else if path.extension().is_some_and(|kind| kind == "rs") {
            let source = std::fs::read_to_string(path).unwrap();
            let calls = source.split(".route(").skip(1);
            let literals = calls.filter_map(|call| call.trim_start().strip_prefix('"'));
            paths.extend(literals.map(|rest| rest.split('"').next().unwrap().to_owned()));
        }
    }
}

/// Each method that the service takes on each of `paths`.
async fn served(service: &Service, paths: &BTreeSet<String>) -> BTreeSet<String> {
    let mut calls = BTreeSet::new();
    for path in paths {
        for method in METHODS {
            let reply = send(service.admin().request(method.clone(), path)).await;
            if reply.status != 405 && reply.msg() != "no such path" {
                calls.insert(format!("{method} {path}"));
            }
        }
    }
    calls
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

#[tokio::test]
async fn the_description_has_every_route_and_no_other() {
    let app = TestApp::builder().instances(1, 1).start().await;
    let mut names = BTreeSet::new();
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    for service in app.services() {
        let mut paths = BTreeSet::new();
        for name in ["common", service.name()] {
            routed_paths(&crates.join(name).join("src"), &mut paths);
        }
        paths.retain(|path| !NOT_API.contains(&path.as_str()));
        assert!(paths.len() > 5, "{paths:?}");

        let document = service.api().get("/openapi.json").await;
        let mut described = BTreeSet::new();
        for (path, item) in members(&document.body["paths"]) {
            let call = |(method, _): (&String, _)| format!("{} {path}", method.to_uppercase());
            described.extend(members(item).map(call));
            names.extend(
                members(item).map(|(_, call)| (call["operationId"].to_string(), path.clone())),
            );
        }
        let served = served(service, &paths).await;
        let differences = Vec::from_iter(served.symmetric_difference(&described));
        assert!(
            differences.is_empty(),
            "{} serves or describes these, but not both: {differences:#?}",
            service.name()
        );

        for reference in document.text.split("\"$ref\":\"#").skip(1) {
            let pointer = reference.split('"').next().unwrap();
            let target = document.body.pointer(pointer);
            assert!(target.is_some(), "{pointer} is named but not described");
        }
        let page = service.api().get("/docs/swagger-initializer.js").await;
        assert!(page.text.contains("/openapi.json"), "{page:?}");
    }
    // Generated clients make a method of each name.
    for ((name, path), (next, other)) in names.iter().zip(names.iter().skip(1)) {
        assert_ne!(name, next, "{path} and {other} share an operationId");
    }
}

#[tokio::test]
async fn refusals_follow_http() {
    let app = TestApp::builder().instances(1, 1).start().await;
    for (path, methods) in [("/kill", "GET,POST"), ("/time", "GET,HEAD")] {
        let reply = app.public().delete(path).await;
        reply.expect("method_not_allowed");
        assert_eq!(reply.header("allow"), Some(methods));
    }
    let stranger = app.order[0].api().get("/orders/no-number").await;
    stranger.expect("unauthorized");
}
