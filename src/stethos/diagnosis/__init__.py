"""The diagnosis engines, one module or package each. All implement `system.Diagnoser`."""
