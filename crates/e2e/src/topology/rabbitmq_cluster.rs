//! Three RabbitMQ nodes.

use servers::{Home, Server, rabbitmq};

pub struct RabbitMqCluster {
    pub nodes: Vec<Server>,
    /// For `SECKILL_AMQP_URL`.
    pub url: String,
}

impl RabbitMqCluster {
    pub async fn start() -> Self {
        let home = Home::temporary().await.expect("a folder");
        let epmd = rabbitmq::start_epmd(&home).await.expect("epmd starts");
        let settings = [
            // As docs/failover.md advises.
            "net_ticktime = 10".to_owned(),
            "cluster_formation.peer_discovery_backend = classic_config".to_owned(),
            "cluster_formation.classic_config.nodes.1 = node-0@localhost".to_owned(),
        ];
        let mut nodes = Vec::new();
        for (name, settings) in [
            ("node-0", &settings[..1]),
            ("node-1", &settings[..]),
            ("node-2", &settings[..]),
        ] {
            let node = rabbitmq::start(&home, name, &epmd, settings).await;
            nodes.push(node.expect("the node starts"));
        }
        let url = nodes[0]
            .url()
            .replace(&nodes[0].address().to_string(), &super::hosts(&nodes));
        Self { nodes, url }
    }
}
