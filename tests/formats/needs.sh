# shellcheck shell=bash
# An S3 server, for test_buckets.py.
command -v rclone >/dev/null || install_conda_programs rclone rclone
# GDAL's COG validator, for test_pyramids.py.
install_packages python3-gdal
