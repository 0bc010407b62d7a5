"""What every area shares: errors, settings, stored forms, findings, metrics and problem types."""
