"""The operator's commands: doctor, backup and restore."""
