"""The control process: telemetry and findings in, valve leases and the log out."""
