"""Calls to qdrant-client: transports, error translation and server versions."""
