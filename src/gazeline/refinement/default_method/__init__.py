"""The default method, which corrects a person only as far as other people show that it should."""
