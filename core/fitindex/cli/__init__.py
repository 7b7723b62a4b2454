"""The `fitindex` command. Nothing heavy is imported until a command runs."""
