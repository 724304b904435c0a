"""The settings at which one or several fitted responses are best."""
