"""The endpoints, other than the hot ones, that the Inngest SDKs and their users call."""
