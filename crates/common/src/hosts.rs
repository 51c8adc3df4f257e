//! URLs that name several hosts.

/// `scheme://login@one,two/rest` as `scheme://login@one/rest` and `scheme://login@two/rest`.
pub fn url_per_host(url: &str) -> Vec<String> {
    let login_at = url.find("://").map_or(0, |at| at + "://".len());
    let end = (url[login_at..].find(['/', '?'])).map_or(url.len(), |at| login_at + at);
    let start = url[..end].rfind('@').map_or(login_at, |at| at + 1);
    let (before, after) = (&url[..start], &url[end..]);
    let hosts = url[start..end].split(',').map(str::trim);
    let urls: Vec<String> = hosts
        .filter(|host| !host.is_empty())
        .map(|host| format!("{before}{host}{after}"))
        .collect();
    if urls.is_empty() {
        vec![url.to_owned()]
    } else {
        urls
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_host_gets_the_login_and_the_path() {
        assert_eq!(
            url_per_host("amqp://me:a,b@one:1, [::1]:2,/shop?x=1,2"),
            [
                "amqp://me:a,b@one:1/shop?x=1,2",
                "amqp://me:a,b@[::1]:2/shop?x=1,2"
            ]
        );
    }

    #[test]
    fn text_without_a_host_is_left_for_the_parser_to_refuse() {
        for text in ["", ",", "amqp://", "amqp://me@/é"] {
            assert_eq!(url_per_host(text), [text]);
        }
    }
}
