"""One module for each command. They import heavy libraries only when run, so --help is quick."""
