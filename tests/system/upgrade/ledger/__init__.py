"""A sample vendor app, as written for the release. It must run on both without a change."""
