import os
import unicodedata

from okf_schemas.bundle import collect_bundle
from okf_schemas.folder import read_folder
from tests.support.files import write_files


def summary(bundle):
    return [file.path for file in bundle.files], sorted((p.path, p.code) for p in bundle.problems)


def test_files_that_are_not_text_are_left_out_with_their_cause():
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n"
    raw = {
        "good.md": b"\xef\xbb\xbfkept as it is\r\n",
        "lfs.md": pointer,
        "utf16.md": "text".encode("utf-16"),
        "utf16le.md": "text".encode("utf-16-le"),
        "two\nlines.md": b"x",
        "bad\udcff.md": b"x",
        "image.png": b"\x89PNG",
    }
    bundle = collect_bundle(raw)
    assert bundle.files[0].content.encode() == raw["good.md"]
    assert summary(bundle) == (
        ["good.md"],
        [
            ("bad\\udcff.md", "bad_path"),
            ("lfs.md", "lfs_pointer"),
            ("two\\nlines.md", "bad_path"),
            ("utf16.md", "not_utf8"),
            ("utf16le.md", "not_utf8"),
        ],
    )


def test_of_two_files_with_one_id_the_normal_spelling_is_kept():
    nfd = unicodedata.normalize("NFD", "장애.md")
    bundle = collect_bundle({nfd: b"nfd", "장애.md": b"nfc", "a.MD": b"upper", "a.md": b"lower"})
    assert [file.content for file in bundle.files] == ["lower", "nfc"]
    assert [problem.code for problem in bundle.problems] == ["path_collision"] * 2


def test_a_kubernetes_mount_is_read_once_and_nothing_outside_is(tmp_path):
    mount = write_files(tmp_path / "mount", {"..2027/a.md": "a", "..2027/sub/b.md": "b"})
    write_files(tmp_path, {"secret.md": "secret"})
    links = {
        "..data": "..2027",
        "a.md": "..data/a.md",
        "sub": "..data/sub",
        "loop": ".",
        "self.md": "self.md",
        "leak.md": "../secret.md",
        "up": "..",
    }
    for name, target in links.items():
        (mount / name).symlink_to(target)
    os.mkfifo(mount / "pipe.md")
    assert summary(read_folder(mount)) == (
        ["a.md", "sub/b.md"],
        [("leak.md", "bad_link"), ("self.md", "unreadable_file"), ("up", "bad_link")],
    )
