"""TextIndex: from documents to the counts of their terms, which stay sparse."""
