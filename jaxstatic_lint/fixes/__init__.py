"""Turns a finding's repair into source edits, and applies them."""
