//! The console at `/admin`. Its files hold no data, so they need no token: the pages call the
//! admin API with one.

use axum::Router;

const FILES: &[(&str, &str)] = common::site_files!("site":
    "api.js", "base.css", "chinese.js", "dom.js", "format.js", "icon.svg", "index.html",
    "live.css", "main.js", "pages/audit.js", "pages/crowd.js", "pages/history.js",
    "pages/import.js", "pages/live.js", "pages/login.js", "pages/orders.js", "pages/refunds.js",
    "pages/sale-form.js", "pages/sales.js", "parts/chart.js", "parts/eligibility.js",
    "parts/forms.js", "parts/item-forms.js", "parts/units.js", "parts/widgets.js", "router.js",
    "words.js",
);

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    // Checked on every use, so that an upgrade never leaves old pages talking to a new API.
    common::http::site("/admin", "no-cache", FILES)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::FILES;

    /// The strings that follow `opening`, up to their closing quote.
    fn quoted<'a>(text: &'a str, opening: &'a str) -> impl Iterator<Item = &'a str> {
        let is_word_start = |at: usize| !text[..at].ends_with(char::is_alphanumeric);
        (text
            .match_indices(opening)
            .filter(move |(at, _)| is_word_start(*at)))
        .filter_map(|(at, opening)| text[at + opening.len()..].split('"').next())
    }

    #[test]
    fn the_chinese_words_are_those_that_the_pages_use() {
        let used: BTreeSet<_> = FILES
            .iter()
            .flat_map(|(_, text)| quoted(text, "t(\""))
            .collect();
        let (_, chinese) = FILES
            .iter()
            .find(|(name, _)| *name == "chinese.js")
            .unwrap();
        let known: BTreeSet<_> = quoted(chinese, "\n  \"").collect();
        assert!(used.contains("Stop sale"));
        let unmatched: Vec<_> = used.symmetric_difference(&known).collect();
        assert!(unmatched.is_empty(), "{unmatched:#?}");
    }
}
