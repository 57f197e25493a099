"""The status page. A process of its own serves it, so that no client can hold up a flight."""
