import pytest

from runs.errors.classes import classify

ERRORS = {
    "network": [
        "ProviderError: The payment provider answered 503",
        "ConnectionRefusedError: [Errno 111] Connection refused",
        "ReadTimeout: ",
        "Error: read ECONNRESET",
        "TypeError: fetch failed",
        "Error: getaddrinfo ENOTFOUND api.example.com",
        "QueryCanceled: canceling statement due to statement timeout",
    ],
    "rate_limit": [
        "AxiosError: Request failed with status code 429",
        "RateLimitError: Try again in *.",
        "ClientError: An error occurred (ThrottlingException) when calling PutItem",
    ],
    "authentication": [
        "HTTPStatusError: Client error '401 Unauthorized'",
        "AuthenticationError: Invalid API Key provided: sk_test_*",
        "NonRetriableError: Missing credentials",
        "ClientError: An error occurred (AccessDenied) when calling PutObject",
    ],
    "missing_data": [
        'NonRetriableError: The order has no "total" to charge',
        "DoesNotExist: Order matching query does not exist.",
        "InvalidRequestError: No such customer: 'cus_*'",
        "ValidationError: * validation error for Order",
    ],
    "bug": [
        "KeyError: 'timeout'",
        "TypeError: charge() missing * required positional argument: 'quota'",
        "TypeError: Cannot read properties of undefined (reading 'id')",
        "RuntimeError: order * could not be shipped",
    ],
}


@pytest.mark.parametrize("key", ERRORS)
def test_an_error_is_classed_by_its_words(key):
    assert {error: classify(*error.split(": ", 1)).key for error in ERRORS[key]} == dict.fromkeys(ERRORS[key], key)
