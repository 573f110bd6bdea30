"""Uploads and downloads: over HTTP, or through halod.lending if the workers are on this host."""
