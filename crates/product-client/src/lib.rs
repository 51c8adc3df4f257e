//! Looks SKUs up in the shop's product service.
