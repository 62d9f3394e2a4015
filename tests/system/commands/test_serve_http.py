"""The endpoint's HTTP: wrong, slow and oversized requests."""
import contextlib
import select
import socket

from harness import PATIENCE_S, wait_for

MORE_THAN_IT_HOLDS = 600


def connect(endpoint):
    return socket.create_connection(endpoint.address, timeout=PATIENCE_S)


def answer(line):
    """All that comes until the endpoint hangs up."""
    data = b""
    with contextlib.suppress(ConnectionError):
        while part := line.recv(65536):
            data += part
    return data


def has_ended(line):
    poller = select.poll()
    poller.register(line, select.POLLIN)
    return bool(poller.poll(0))


def test_wrong_and_oversized_requests_are_refused(daemon, serve):
    endpoint = serve(daemon)
    assert endpoint.request("/") == (404, "gpureel's metrics are at /metrics.\n")
    assert endpoint.request("/metrics", "DELETE")[0] == 405
    assert endpoint.request("/metrics", "HEAD") == (200, "")
    for interval in ("15", "2h", "soon", "-1s"):
        assert endpoint.request(f"/metrics?interval={interval}")[0] == 400

    for request in (b"GET /metrics?" + b"x" * 100_000,
                    b"GET /metrics HTTP/1.1\r\n" + b"Padding: x\r\n" * 10_000 + b"\r\n",
                    b"POST /metrics HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n",
                    b"nonsense\r\n\r\n"):
        with connect(endpoint) as line:
            with contextlib.suppress(ConnectionError):
                line.sendall(request)
            assert b"gpureel_up" not in answer(line)
    assert "gpureel_up" in endpoint.scrape().names()


def test_slow_requests_are_dropped_and_hold_up_no_scrape(daemon, serve):
    endpoint = serve(daemon)
    with contextlib.ExitStack() as stack:
        crowd = [stack.enter_context(connect(endpoint)) for _ in range(MORE_THAN_IT_HOLDS)]
        slow = stack.enter_context(connect(endpoint))
        slow.sendall(b"GET /metrics HTTP/1.1\r\nPadding: ")
        assert "gpureel_up" in endpoint.scrape().names()
        assert has_ended(crowd[0]) and not has_ended(slow)

        def trickle():
            with contextlib.suppress(ConnectionError):
                slow.send(b"x")
            return has_ended(slow)
        wait_for(trickle, "the endpoint to hang up")
        assert all(answer(line) == b"" for line in (*crowd, slow))
