from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from simlearn.vision.cache import FeatureCache


def entries(name, count):
    return {f"{name}{at}": bytes([at % 256]) * 1000 for at in range(count)}


def test_the_default_has_a_limit_and_a_bad_one_is_named(tmp_path, monkeypatch):
    monkeypatch.delenv("SIMLEARN_CACHE_GB", raising=False)
    assert FeatureCache(tmp_path).limit == 5e9
    for setting in ("5 GB", "0", "nan"):
        monkeypatch.setenv("SIMLEARN_CACHE_GB", setting)
        with pytest.raises(ValueError, match=f"SIMLEARN_CACHE_GB.*{setting}"):
            FeatureCache(tmp_path)


def test_the_file_shrinks_to_a_lower_limit(tmp_path):
    with closing(FeatureCache(tmp_path)) as cache:
        cache.keep(new := entries("a", 700), [])
        assert cache.find(list(new)) == new
        cache.limit = 100_000
        cache.keep({}, ["a0"])
        assert 50_000 < cache.path.stat().st_size <= 100_000
        assert set(cache.find(["a0", "a1", "a699"])) == {"a0", "a699"}
        cache.limit = 1
        cache.keep(new, [])
        assert cache.find(list(new)) == {}


def test_several_users_share_one_file(tmp_path):
    def use(name):
        with closing(FeatureCache(tmp_path)) as cache:
            for key, data in entries(name, 10).items():
                cache.keep({key: data}, [])
            return cache.find(list(entries(name, 10)))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(use, "abcd")) == [entries(name, 10) for name in "abcd"]


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ValueError, match=r"cannot cache features in .*file.*cache=False"):
        FeatureCache(tmp_path / "file").find(["a"])
