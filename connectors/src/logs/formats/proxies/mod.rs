//! The access logs of web servers, proxies and load balancers. They hold no body and no rule.

pub mod access;
pub mod alb;
pub mod caddy;
pub mod envoy;
pub mod haproxy;
pub mod iis;
pub mod traefik;
