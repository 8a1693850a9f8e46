"""Each use case as a plain function. The command line and the flows call these."""
