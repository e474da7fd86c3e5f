"""Tables and figures. Reads records, never trains."""
