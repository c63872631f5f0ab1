"""Flight logs. Libraries give the definitions, and the records are walked here, past any damage."""
