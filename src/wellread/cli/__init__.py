"""The command line: parse arguments, call the client, print."""
