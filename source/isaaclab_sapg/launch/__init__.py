"""From a request to a configured, running simulation."""
