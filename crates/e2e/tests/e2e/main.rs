//! The end-to-end tests, a module for each feature. They share one process, and so one set of servers.

mod audit;
mod buying;
mod console;
mod example_shop;
mod failover;
mod links;
mod listings;
mod load_tools;
mod openapi;
mod orders;
mod private_servers;
mod storefront;
mod traffic;
mod upload;
mod tls;
mod up;
