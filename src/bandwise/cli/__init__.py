"""The command line: one thin file a command, with heavy imports inside the command."""
