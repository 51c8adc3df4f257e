//! The end-to-end tests, a module for each feature. They share one process, and so one set of servers.

mod audit;
mod buying;
mod links;
mod listings;
mod orders;
mod private_servers;
mod upload;
