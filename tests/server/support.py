"""Strategies and checks for malformed requests."""

from functools import wraps

import grpc
from hypothesis import strategies as st

REFUSALS = {"INVALID_ARGUMENT", "FAILED_PRECONDITION", "RESOURCE_EXHAUSTED", "NOT_FOUND"}
accepted = []
sizes = st.sampled_from([0, 1, 2, 4, -1, 2**31 - 1, 2**62])


def answer(call, request):
    """None if it was refused."""
    try:
        response = call(request, timeout=30)
        return list(response) if hasattr(response, "__next__") else response
    except grpc.RpcError as error:
        assert error.code().name in REFUSALS, error.details()
        assert error.details()
        return None


def accepting(least):
    """Runs a property whose examples each add to `accepted` whether they were, and requires so many of both."""

    def decorate(check):
        @wraps(check)
        def test(*arguments, **fixtures):
            accepted.clear()
            check(*arguments, **fixtures)
            assert sum(accepted) >= least, f"only {sum(accepted)} of {len(accepted)} examples were accepted"
            assert not all(accepted)

        return test

    return decorate
