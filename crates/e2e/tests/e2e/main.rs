//! The end-to-end tests, a module for each feature. They share one process, and so one set of servers.

mod admin;
mod audit;
mod buying;
mod compose;
mod console;
mod example_shop;
mod failover;
mod fair;
mod fault_run;
mod links;
mod listings;
mod load_tools;
mod monitoring;
mod openapi;
mod orders;
mod outages;
mod private_servers;
mod recovery_time;
mod repair;
mod shutdown;
mod storefront;
mod tls;
mod traces;
mod traffic;
mod up;
mod upload;
