//! Web pages that are built into the binary.

use std::hash::{DefaultHasher, Hash, Hasher};

use axum::{
    Router,
    http::{HeaderMap, StatusCode, header},
    response::IntoResponse,
    routing::get,
};

/// Only the site's own files run, so text that slipped into a page as markup could do nothing.
/// Product pictures live wherever the shop keeps them.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    connect-src 'self'; img-src 'self' https:; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

/// Pairs each name with the text of that file in `$folder`, for [`site`].
#[macro_export]
macro_rules! site_files {
    ($folder:literal: $($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!($folder, "/", $name)))),*]
    };
}

/// Serves `files` below `root`, and `index.html` at `root` itself.
pub fn site<S: Clone + Send + Sync + 'static>(
    root: &str,
    cache_control: &'static str,
    files: &[(&str, &'static str)],
) -> Router<S> {
    files.iter().fold(Router::new(), |router, &(name, text)| {
        let kind = match name.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/plain; charset=utf-8",
        };
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        let tag = format!("W/\"{:x}\"", hasher.finish());
        let serve = get(async move |request: HeaderMap| {
            let headers = [
                (header::CONTENT_TYPE, kind),
                (header::CACHE_CONTROL, cache_control),
                (header::ETAG, &tag),
                (header::CONTENT_SECURITY_POLICY, POLICY),
                (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
                (header::REFERRER_POLICY, "no-referrer"),
            ];
            if request
                .get(header::IF_NONE_MATCH)
                .is_some_and(|known| *known == tag)
            {
                (StatusCode::NOT_MODIFIED, headers).into_response()
            } else {
                (headers, text).into_response()
            }
        });
        match name {
            "index.html" => (router.route(root, serve.clone())).route(&format!("{root}/"), serve),
            _ => router.route(&format!("{root}/{name}"), serve),
        }
    })
}
