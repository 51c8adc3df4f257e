use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

use super::*;

type Seen = Vec<(Duration, Result<Vec<u8>>)>;

impl Observer for Seen {
    fn observe(&mut self, visit: Visit) -> ControlFlow<()> {
        let latency = visit.latency();
        self.push((latency, visit.response.map(|r| r.body.to_vec())));
        ControlFlow::Continue(())
    }
}

async fn ten_buyers(reply: ResponseTemplate, rate: Option<u32>) -> (MockServer, Seen) {
    let server = MockServer::builder().start().await;
    let mock = Mock::given(matchers::path("/shop/kill")).respond_with(reply);
    mock.mount(&server).await;
    let seen = ten_buyers_at(&server.uri(), rate).await;
    (server, seen)
}

async fn ten_buyers_at(origin: &str, rate: Option<u32>) -> Seen {
    let url = format!("{origin}/shop/").parse().unwrap();
    let endpoint = Endpoint::resolve(&url).await.unwrap();
    let crowd = Crowd {
        size: 10,
        connections: 1,
        rate,
        path: endpoint.path("/kill"),
        token: Box::new(|buyer| buyer.to_string()),
    };
    crowd.send(&endpoint, Seen::new()).await.unwrap()
}

#[tokio::test]
async fn every_buyer_is_sent_once_though_connections_close() {
    let body = vec![b'x'; 20_000];
    let reply = ResponseTemplate::new(409)
        .insert_header("connection", "close")
        .set_body_bytes(body.clone());
    let (server, seen) = ten_buyers(reply, None).await;
    assert!(seen.iter().all(|(_, read)| *read.as_ref().unwrap() == body));
    let requests = server.received_requests().await.unwrap();
    assert_eq!(requests.len(), 10);
    for (buyer, request) in requests.iter().enumerate() {
        assert_eq!(request.headers["authorization"], format!("Bearer {buyer}"));
    }
}

#[tokio::test]
async fn a_connection_that_was_closed_while_idle_fails_no_buyer() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    // On the test's one thread, it has hung up before the buyer reads the reply.
    tokio::spawn(async move {
        loop {
            let (mut stream, _) = listener.accept().await.unwrap();
            assert_ne!(stream.read(&mut [0; 1024]).await.unwrap(), 0);
            let reply = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
            stream.write_all(reply).await.unwrap();
        }
    });
    let seen = ten_buyers_at(&origin, Some(100)).await;
    assert_eq!(seen.iter().filter(|(_, read)| read.is_ok()).count(), 10);
}

#[tokio::test]
async fn at_a_fixed_rate_latency_counts_the_wait_to_send() {
    let slow = ResponseTemplate::new(200).set_delay(Duration::from_millis(20));
    let (_server, seen) = ten_buyers(slow, Some(1000)).await;
    // The last buyer arrives after 9 ms, and is answered after ten replies of 20 ms.
    assert!(seen[9].0 >= Duration::from_millis(191), "{:?}", seen[9].0);
}

#[tokio::test]
async fn a_huge_reply_is_an_error() {
    let huge = ResponseTemplate::new(200).set_body_bytes(vec![0; 100_000]);
    let (_server, seen) = ten_buyers(huge, None).await;
    assert_eq!(seen.iter().filter(|(_, read)| read.is_err()).count(), 10);
}
