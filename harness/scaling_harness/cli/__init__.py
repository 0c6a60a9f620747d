"""One thin module per command. Heavy imports wait inside the functions, so --help is quick."""
