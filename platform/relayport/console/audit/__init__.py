"""The audit log in admin and the API: search, stories, exports, seals and erasure."""
