"""Alert rules, the alerts that they raise, and the channels that are told."""
