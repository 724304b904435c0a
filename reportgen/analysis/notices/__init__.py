"""Notices: the sentences that report assumptions, dropped rows and undefined statistics."""
