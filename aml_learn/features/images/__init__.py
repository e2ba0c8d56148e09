"""Image descriptors: edge maps and learned filter responses, pooled on grids."""
