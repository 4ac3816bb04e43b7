"""Release 0.2.0, built from its commit into an environment that shares this one's libraries."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
COMMIT = "d3b4320"
HOME = REPOSITORY / "build" / f"release-{COMMIT}"
_PIPELINE = (
    *("dvc.yaml", "params.yaml", "books.jsonl", "guesses.yaml", ".dvc/config", ".dvc/.gitignore"),
    *(".dvcignore", ".gitignore", ".gitattributes", ".*.link", "pipeline/**/*"),
)


def sources() -> Path:
    """Return a folder with the release's files, which the first call takes out of git."""
    folder = HOME / "sources"
    if not (HOME / "unpacked").exists():
        archive = subprocess.run(["git", "archive", COMMIT], cwd=REPOSITORY, stdout=subprocess.PIPE)
        if archive.returncode:
            sys.exit(f"commit {COMMIT} is needed; in a shallow clone, run `git fetch --unshallow`")
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        (HOME / "unpacked").touch()
    return folder


def install() -> Path:
    """Return the bin folder of the release's environment, which the first call builds."""
    environment = HOME / "env"
    if not (HOME / "built").exists():
        shutil.rmtree(environment, ignore_errors=True)
        venv.create(environment, symlinks=True)
        packages = Path(sysconfig.get_path("purelib", vars={"base": environment}))
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        alone = ["--no-deps", "--no-build-isolation", "--target", str(packages)]
        subprocess.run([*pip, *alone, str(sources())], check=True)
        # Python follows no .pth file in a folder that one names, so today's gutenbpe stays hidden.
        (packages / "libraries.pth").write_text(sysconfig.get_path("purelib") + "\n")
        (HOME / "built").touch()
    return environment / "bin"


def pipeline_files(repository: Path) -> list[Path]:
    """List the files that `dvc repro` needs in this repository or the release's, from its root."""
    found = (path for pattern in _PIPELINE for path in repository.glob(pattern) if path.is_file())
    return [path.relative_to(repository) for path in found if path.suffix not in (".pyc", ".so")]
