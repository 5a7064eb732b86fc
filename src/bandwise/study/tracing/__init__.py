"""`trace`: what the importer makes of a file, in words and in a picture."""
