"""`fetch` alone, against plain threads with an httpx client each: python -m benchmarks.polling"""

import math
import resource
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx

from benchmarks.harness import race, report
from benchmarks.news_server import news_server
from feed_assets.config import Feed
from feed_assets.sources import fetch

AT_ONCE = 128
LATENCY = 0.05


def ours(urls, known):
    feed = Feed(url=urls, columns={"title": "title"}, http={"per_host": AT_ONCE})
    validators = {}
    for answer in fetch(urls, feed, Path(), known):
        assert answer.status == (304 if known else 200), answer.error
        for _, file in answer.documents:
            with file:
                file.read()
        validators[answer.address] = answer.validators
    assert len(validators) == len(urls)
    return validators


def plain(urls, known):
    local, context = threading.local(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    def get(url):
        if not hasattr(local, "client"):
            local.client = httpx.Client(verify=context)
        response = local.client.get(url, headers={"If-None-Match": known[url]["etag"]} if known else {})
        assert response.status_code == (304 if known else 200)

    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(get, urls))


def main():
    for count, rounds in ((1_000, 3), (10_000, 1)):
        with news_server(count, latency=LATENCY) as urls:
            start = time.process_time()
            validators = ours(urls, {})
            cpu = (time.process_time() - start) / count
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"\n{count:,} feeds: {cpu * 1000:.2f} ms of CPU each; the process has peaked at {peak:.0f} MB")
            for title, known in (("all new", {}), ("none changed", validators)):
                rivals = {"fetch": partial(ours, urls, known), "httpx in threads": partial(plain, urls, known)}
                floor = {"latency alone": math.ceil(count / AT_ONCE) * LATENCY}
                report(f"{count:,} feeds, {title}", race(rivals, rounds) | floor)


if __name__ == "__main__":
    main()
