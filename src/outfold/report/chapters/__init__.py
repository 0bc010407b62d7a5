"""Finished results, turned into what their readers see. One topic a file."""
