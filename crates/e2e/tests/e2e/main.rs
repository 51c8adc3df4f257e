//! The end-to-end tests, a module for each feature. They share one process, and so one set of servers.

mod buying;
mod audit;
mod links;
mod listings;
mod orders;
mod private_servers;
mod upload;
