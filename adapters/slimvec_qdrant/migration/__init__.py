"""Lifecycle steps: the lock, backfill, optimizer waits and collection copies. All are synchronous."""
