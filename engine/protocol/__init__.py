"""The Inngest SDKs' wire protocol. Nothing here touches the database or the network."""
