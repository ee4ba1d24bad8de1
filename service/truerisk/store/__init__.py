"""Tables and queries. A query is a function of a connection; one that serves a request takes its workspace."""
