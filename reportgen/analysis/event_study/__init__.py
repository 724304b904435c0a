"""Event studies: the path of an effect over the periods before and after an event."""
