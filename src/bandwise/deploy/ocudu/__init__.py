"""srsRAN and OCUDU without a RIC: their WebSocket from both ends, and their settings."""
