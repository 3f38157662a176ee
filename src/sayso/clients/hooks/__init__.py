"""Hooks: one policy over the built-in tools of Claude Code, Codex, Gemini CLI and opencode."""

CLIENTS = ("claude-code", "codex", "gemini", "opencode")
