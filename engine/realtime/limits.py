MAX_PAYLOAD_BYTES = 512 * 1024
CHUNK_BYTES = 1024
# Counted in bytes, since how many short chunks a stream arrives in is up to the network.
MAX_STREAM_BYTES = 1_000 * CHUNK_BYTES
MAX_NAME_LENGTH = 1_000
# A token travels in a URL, which proxies and the WebSocket handshake cut off at 8 KiB.
MAX_TOPICS = 100
TOKEN_SECONDS = 60
MAX_BACKLOG_BYTES = 8 * 2**20
