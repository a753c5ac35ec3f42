"""The lifecycle: schema objects, backfill, audit and index builds, on blocking connections."""
