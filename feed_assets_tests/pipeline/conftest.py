from datetime import datetime

import pytest

from feed_assets.pipeline import record


@pytest.fixture
def clock(monkeypatch):
    """Sets the time that the pipeline sees."""

    class Clock(datetime):
        moment = None

        @classmethod
        def now(cls, zone):
            return cls.moment.astimezone(zone)

    def set_to(moment):
        Clock.moment = datetime.fromisoformat(moment)
        monkeypatch.setattr(record, "datetime", Clock)

    return set_to
