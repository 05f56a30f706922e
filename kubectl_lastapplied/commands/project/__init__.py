"""The commands with --env, which work on the apps of a project file."""
