"""The methods: a file or folder for each, written once for every engine."""
