"""What the network asks of Linux: links, routes, nftables and tracked connections."""
