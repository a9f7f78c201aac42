import logging
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from loopback import WEB_PAGE, serve, with_checksums

from fairpipe.errors import FairpipeError
from fairpipe.studies.physionet import Project

USER, PASSWORD = "ada", "tr0ub 4#dor=&'\"$x"
FILES = {f"files/p{n % 3}/{n}.jpg": f"picture {n} ".encode() * 20 for n in range(70)}
NAMES = list(FILES)


@pytest.fixture(autouse=True)
def account(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PHYSIONET_USERNAME", USER)
    monkeypatch.setenv("PHYSIONET_PASSWORD", PASSWORD)


@pytest.fixture
def host():
    with serve(with_checksums(FILES), account=(USER, PASSWORD)) as host:
        yield host


@pytest.fixture
def project(host, tmp_path):
    return Project("mimic_cxr", host.url + "/", tmp_path / "copy")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_fetches_only_what_is_asked_for_and_missing(host, project):
    project.fetch(NAMES[:2])
    project.fetch(NAMES[:60] + NAMES[:60])
    wanted = ["SHA256SUMS.txt", *NAMES[:60]]
    assert contents(project.folder) == {name: host.files[name] for name in wanted}
    assert sorted(host.served) == sorted(wanted)


def test_password_is_in_no_command_log_error_or_file(host, project, monkeypatch, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    seen, real_run = [], subprocess.run

    def run(command, **options):
        seen.append(" ".join(command))
        return real_run(command, **options)

    monkeypatch.setattr(subprocess, "run", run)
    host.on_request = lambda: seen.append(str(list(contents(project.folder).values())))
    project.fetch(NAMES[:2])
    host.account = (USER, "changed")
    with pytest.raises(FairpipeError, match="PHYSIONET_PASSWORD") as error:
        project.fetch(NAMES)
    seen += [str(error.value), caplog.text, *capfd.readouterr(), str(contents(project.folder))]
    assert any(text.startswith("wget") for text in seen)
    assert not any(PASSWORD[:5] in text for text in seen)
    assert host.wrong_logins == 1


def test_account_can_come_from_netrc(host, project, monkeypatch, tmp_path):
    monkeypatch.delenv("PHYSIONET_USERNAME")
    monkeypatch.delenv("PHYSIONET_PASSWORD")
    with pytest.raises(FairpipeError, match=r"credentialed.*\.netrc"):
        project.fetch(NAMES[:1])
    assert contents(project.folder) == {}

    host.account = (USER, "plain")
    (tmp_path / ".netrc").write_text(f"machine 127.0.0.1 login {USER} password plain\n")
    project.fetch(NAMES[:1])
    assert NAMES[0] in contents(project.folder)


@pytest.mark.parametrize("fault", ["wrong checksum", "404", "status 4"])
def test_failure_leaves_only_whole_files_and_the_next_run_resumes(host, project, fault):
    names, broken = NAMES[:5], NAMES[2]
    if fault == "wrong checksum":
        host.files[broken] = WEB_PAGE
    elif fault == "404":
        del host.files[broken]
    else:
        host.cut_short.add(broken)
    with pytest.raises(FairpipeError, match=f"{broken}.*{fault}"):
        project.fetch(names)
    kept = contents(project.folder)
    assert broken not in kept
    assert kept.items() <= with_checksums(FILES).items()

    host.files, host.cut_short, host.served = dict(FILES), set(), []
    project.fetch(names)
    assert sorted(host.served) == sorted(set(names) - set(kept))


def test_login_page_is_not_kept_as_the_checksums(host, project):
    host.files["SHA256SUMS.txt"] = WEB_PAGE
    with pytest.raises(FairpipeError, match="not a list of checksums"):
        project.fetch(NAMES)
    assert contents(project.folder) == {}


def test_file_without_a_checksum_is_not_fetched(host, project):
    host.files["extra.jpg"] = b"picture"
    with pytest.raises(FairpipeError, match=r"extra\.jpg.*not listed"):
        project.fetch(["extra.jpg"])


def test_two_jobs_can_fill_one_folder(host, tmp_path):
    jobs = [Project("mimic_cxr", host.url, tmp_path / "copy") for _ in range(2)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda job: job.fetch(NAMES), jobs))
    assert contents(tmp_path / "copy") == host.files


@pytest.mark.parametrize(
    ("variable", "value", "remedy"),
    [
        ("PHYSIONET_USERNAME", "", "Set both"),
        ("PHYSIONET_PASSWORD", "secret\n", "line break"),
        ("PATH", "/nowhere", "takes wget"),
    ],
)
def test_bad_set_up_is_explained(project, monkeypatch, variable, value, remedy):
    monkeypatch.setenv(variable, value)
    with pytest.raises(FairpipeError, match=remedy):
        project.fetch(NAMES)


def test_account_in_the_url_is_refused_without_repeating_it(host, tmp_path):
    with pytest.raises(FairpipeError, match=r"data\.mimic_iv\.url") as error:
        Project("mimic_iv", host.url.replace("//", "//ada:secret@"), tmp_path)
    assert "secret" not in str(error.value)
