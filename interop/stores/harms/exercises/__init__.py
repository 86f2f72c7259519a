"""What befalls a cluster. Under a sound Prophet each ends well."""
