"""The release number."""

VERSION = "3.0.0"
