"""Memory that this process shares with the workers on its host. docs/lending.md has the protocol."""
