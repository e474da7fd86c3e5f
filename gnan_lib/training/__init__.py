"""One loop a task: a run spec goes in, an outcome comes out."""
