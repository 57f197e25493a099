import collections

import pytest

from edge.log import storage

DISK = "20 1 179:2 / / rw shared:1 - ext4 /dev/mmcblk0p2 rw\n"
OVERLAY = "21 1 0:20 / / rw - overlay overlayroot rw,lowerdir=/media/root-ro,upperdir={},workdir=/w\n"
RAM_LAYER = "22 21 0:19 / /media/root-rw rw - tmpfs tmpfs-root rw\n"
DRIVE = "23 21 8:1 / {folder} rw - ext4 /dev/sda1 rw\n"


@pytest.mark.parametrize(
    ("table", "in_ram"),
    [
        (DISK, False),
        (DISK + "23 20 0:30 / {folder} rw - tmpfs tmpfs rw\n", True),
        (DISK + "23 20 0:30 / {folder}2 rw - tmpfs tmpfs rw\n", False),
        (DISK + "23 20 253:0 / {folder} rw - ext4 /dev/zram1 rw\n", True),
        (OVERLAY.format("/media/root-rw/overlay") + RAM_LAYER, True),
        (OVERLAY.format("/upper/data"), True),
        (OVERLAY.format("/media/root-rw/overlay") + RAM_LAYER + DRIVE, False),
        (OVERLAY.format("/var/lib/docker/overlay2/a/diff"), False),
    ],
)
def test_a_log_in_ram_is_refused_even_through_a_link_or_an_overlay(tmp_path, monkeypatch, table, in_ram):
    folder = tmp_path.resolve() / "my logs"
    folder.mkdir()
    (tmp_path / "link").symlink_to(folder)
    (tmp_path / "mounts").write_text(table.format(folder=str(folder).replace(" ", r"\040")))
    monkeypatch.setattr(storage, "MOUNTS", tmp_path / "mounts")
    assert ("in RAM" in (storage.reason_log_would_be_lost(tmp_path / "link" / "flights") or "")) == in_ram


def test_a_full_disk_or_a_file_in_the_way_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "MOUNTS", tmp_path / "absent")
    (tmp_path / "file").touch()
    assert "cannot be written" in storage.reason_log_would_be_lost(tmp_path / "file" / "flights")
    monkeypatch.setattr(storage.shutil, "disk_usage", lambda _: collections.namedtuple("Usage", "free")(3 << 20))
    assert "has 3 MB free" in storage.reason_log_would_be_lost(tmp_path)
