"""Has Salt fetch the master's gitfs and git pillar remotes, once for a generation.

Hosts cannot ask gitfs for a file, so its trees are written out as folders. Git
pillar runs as it does on a master, in clones that hold the refs of that one fetch.
"""

import fcntl
import functools
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

import bridge_hooks as hooks
import bridge_master
import salt.config
from bridge_faults import RenderError, logged_errors

DAY = 24 * 3600
MAX_STALE = DAY  # how long the last fetch stands in for a remote that is down
WAIT = 60  # seconds for a fetch
FIRST_WAIT = 600  # seconds for a remote that has never been fetched
NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "SSH_ASKPASS": "false",
    "SSH_ASKPASS_REQUIRE": "force",
}


def without_logins(text: str) -> str:
    return re.sub(r"(https?://|://(?=[^/\s@]*:))\S*@", r"\1", text)


def quoted(said: str) -> str:
    """Makes the words of Salt or of git a part of a message."""
    return without_logins(said)[:300].removesuffix(", skipping.").rstrip(".")


def name_of(repo: Any) -> str:
    return without_logins(f"the {repo.role} remote {repo.id}")


def open_remotes(kind: str, module: str, opts: Any, remotes: "list[Any]") -> Any:
    """Returns Salt's GitFS or GitPillar. It must have understood every remote."""
    keys = ("PER_REMOTE_OVERRIDES", "PER_REMOTE_ONLY", "GLOBAL_ONLY")
    known = vars(hooks.find(module))
    allowed = {key.lower(): known[key] for key in keys if key in known}
    with logged_errors() as errors:
        try:
            names = [r if isinstance(r, str) else next(iter(r)) for r in remotes]
            opened = hooks.find(f"salt.utils.gitfs.{kind}")(opts, remotes, **allowed)
        except Exception as error:
            said = errors[0] if errors else str(error)
            remedy = "correct the master's config"
            if "authentication parameter" in said:  # which GitPython does not take
                said = said.partition(" is only")[0] + " needs pygit2"
                remedy = "install it for salt.python, and set the provider to pygit2"
            elif "provider" in said:
                remedy = "install git, and GitPython or pygit2 for salt.python"
            raise RenderError(
                f"Salt cannot open the remotes: {quoted(said)}; {remedy}"
            ) from error
    if opened.provider == "gitcli":
        raise RenderError(
            "Salt's gitcli provider checks no host key and gives no pillar; install"
            " GitPython or pygit2 in the Python of salt.python, and use that"
        )
    for name in names:
        if name not in [repo.id for repo in opened.remotes]:
            raise RenderError(
                f"Salt passes over the remote {quoted(name)}; give it an https://,"
                " ssh:// or file:// URL"
            )
    return opened


def stamp_of(repo: Any) -> Path:
    """Returns the file whose time is that of a remote's last fetch."""
    return Path(repo.gitdir, "fetched-" + hashlib.sha256(repo.url.encode()).hexdigest())


def fetch_all(repos: "list[Any]") -> "list[str]":
    """Fetches remotes at once. It returns a warning for each that keeps its last fetch."""
    faults = dict.fromkeys(repos, "it did not answer in time")

    def fetch_one(repo: Any) -> None:
        try:
            repo.clear_lock()  # it is stale, since this run has locked the whole cache
            if repo.fetch() is False:
                raise RenderError(
                    next((e for e in errors if repo.id in e), "it failed")
                )
            stamp_of(repo).touch()
            del faults[repo]
        except Exception as error:  # noqa: BLE001 - each provider has its own kinds
            said = str(getattr(error, "stderr", "") or error).strip()
            faults[repo] = re.sub(r"^stderr: '(.*)'$", r"\1", " ".join(said.split()))

    start = time.monotonic()
    with logged_errors() as errors:
        threads = {r: threading.Thread(target=fetch_one, args=[r]) for r in repos}
        for thread in threads.values():
            thread.start()
        for repo, thread in threads.items():
            limit = WAIT if stamp_of(repo).exists() else FIRST_WAIT
            thread.join(start + limit - time.monotonic())
    warnings = []
    for repo, fault in faults.copy().items():
        message = f"cannot fetch {name_of(repo)}: {quoted(fault)}"
        last = stamp_of(repo).stat().st_mtime if stamp_of(repo).exists() else 0
        if time.time() - last > MAX_STALE:
            since = "not been fetched in the last day" if last else "never been fetched"
            raise RenderError(
                f"{message}; it has {since}, so mend it, or remove it from the"
                " master's config"
            )
        when = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(last))
        warnings.append(f"{message}; hosts get it as it was at {when}")
    return warnings


def environments(fs: Any, top: str) -> "set[str]":
    """Returns those of gitfs, without the tags that have no top file.

    Otherwise each release of each formula would be an environment, and every host
    would receive them all.
    """
    every = set(fs.envs(ignore_cache=True))
    kinds = {repo: repo.ref_types for repo in fs.remotes}
    for repo in fs.remotes:
        repo.ref_types = [kind for kind in repo.ref_types if kind != "tag"]
    untagged = {"base", *fs.envs(ignore_cache=True)}
    for repo in fs.remotes:
        repo.ref_types = kinds[repo]
    return {env for env in every if env in untagged or fs.find_file(top, env)["path"]}


def listing(repo: Any, form: str) -> str:
    """Returns a line for each branch and tag of a remote."""
    command = ["git", "--git-dir", repo.gitdir, "for-each-ref", f"--format={form}"]
    command += ["refs/remotes", "refs/tags"]
    return subprocess.check_output(command, encoding="utf-8", errors="replace")


@functools.cache
def trees_of(repo: Any) -> "set[str]":
    return set(listing(repo, "%(tree) %(*tree)").split())


def pillar_folders(repo: Any, env: str, tree: str, pillars: "list[Any]") -> "list[str]":
    """Returns the folders of a gitfs tree that git pillar reads, which no host gets.

    One repository can have several URLs, so it is known by its trees too.
    """
    root = os.path.join(repo.root(env), "")
    found = []
    for pillar in pillars:
        theirs = os.path.join(pillar.root(), "")
        is_pillar = theirs != root or pillar.branch == repo.ref(env)
        is_same = pillar.url == repo.url or tree in trees_of(pillar)
        if is_same and theirs.startswith(root) and is_pillar:
            found.append(theirs)
    return found


def write_tree(repo: Any, env: str, withheld: "list[str]", to: str) -> None:
    """Writes the files that gitfs would serve from a remote."""
    names, links = repo.file_list(env)
    folders = {str(parent) for name in names for parent in Path(name).parents}
    # Links come last, so that no file is written through one.
    for name in sorted(names, key=links.__contains__):
        inner = name[len(repo.mountpoint(env)) :].lstrip("/")
        path, dest = os.path.join(repo.root(env), inner), Path(to, name.lstrip("/"))
        if ".." in Path(name).parts or path.startswith(tuple(withheld)):
            continue
        dest.parent.mkdir(parents=True, exist_ok=True)
        link = os.fsdecode(links.get(name, ""))  # pygit2 gives bytes
        target = os.path.normpath(os.path.join(os.path.dirname(name), link))
        plain = link == os.path.normpath(link) and not os.path.isabs(link)
        if plain and (target in names or target in folders):
            dest.symlink_to(link)
            continue
        blob, _, mode = repo.find_file(path, env)
        if blob is not None:
            repo.write_file(blob, str(dest))
            dest.chmod(0o755 if mode & 0o100 else 0o644)


def export(repo: Any, env: str, pillars: "list[Any]", trees: Path) -> "Path | None":
    """Returns a folder with a remote's part of an environment, which never changes."""
    tree = repo.get_tree(env)
    if not tree:
        return None
    digest = str(getattr(tree, "hexsha", None) or tree.id)
    withheld = pillar_folders(repo, env, digest, pillars)
    key = repr((digest, repo.root(env), repo.mountpoint(env), withheld))
    folder = trees / hashlib.sha256(key.encode()).hexdigest()[:16]
    if not folder.exists():
        unfinished = tempfile.mkdtemp(dir=trees)
        repo.get_tree = lambda _: tree  # a fetch that was given up may still end
        write_tree(repo, env, withheld, unfinished)
        del repo.get_tree
        os.chmod(unfinished, 0o755)
        os.rename(unfinished, folder)
    folder.with_suffix(".used").touch()
    return folder if any(folder.iterdir()) else None


def export_all(
    fs: Any, pillars: "list[Any]", others: "list[str]", top: str, trees: Path
) -> "tuple[list[Any], list[str]]":
    """Returns the folders of each environment, and warnings."""
    trees.mkdir(exist_ok=True)
    own, found, idle = environments(fs, top), [], list(fs.remotes)
    for env in sorted({*own, *others}):
        dirs = []
        for repo in fs.remotes:
            if env not in own and not repo.fallback:
                continue
            folder = export(repo, env, pillars, trees)
            if folder:
                dirs.append(str(folder))
                idle = [other for other in idle if other is not repo]
        found.append({"Name": env, "Dirs": dirs})
    for folder in filter(Path.is_dir, trees.iterdir()):
        used = folder.with_suffix(".used")
        if not used.exists() or time.time() - used.stat().st_mtime > DAY:
            used.unlink(missing_ok=True)
            shutil.rmtree(folder)
    remedy = "gives no files; correct its root, its base or the saltenv_whitelist"
    return found, [f"{name_of(repo)} {remedy}" for repo in idle]


def check_out(pillar: Any) -> None:
    """Fails if a branch or a root is missing. A master would give an empty pillar."""
    with logged_errors() as errors:
        pillar.checkout(fetch_on_fail=False)
    if errors:
        raise RenderError(f"{quoted(errors[0])}; correct the remote")


def refs_of(repo: Any) -> "dict[str, str]":
    refs = listing(repo, "%(objectname) %(refname)")
    return {"objects": os.path.join(repo.gitdir, "objects"), "refs": refs}


def fetch(setup: "dict[str, Any]", cache: str, gitfs: bool, top: str) -> Any:
    """Answers FetchGit."""
    os.makedirs(cache, 0o700, exist_ok=True)
    opts = bridge_master.options({**setup, "scratch": cache})
    salt.config.apply_sdb(opts, {k: v for k, v in opts.items() if "git" in str(k)})
    listed = [e["git"] for e in opts["ext_pillar"] if "git" in e]
    salt.config.apply_sdb(opts, listed)
    os.environ.update(NO_PROMPTS)
    with open(os.path.join(cache, "lock"), "w", encoding="utf-8") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        remotes = opts["gitfs_remotes"] if gitfs else []
        fs = remotes and open_remotes("GitFS", "salt.fileserver.gitfs", opts, remotes)
        pillars = [
            open_remotes("GitPillar", "salt.pillar.git_pillar", opts, entry)
            for entry in listed
        ]
        repos = [repo for pillar in pillars for repo in pillar.remotes]
        distinct = {r.gitdir: r for r in [*(fs.remotes if fs else ()), *repos]}
        warnings = fetch_all([*distinct.values()])
        roots: list[Any] = []
        if fs:
            others, trees = [*setup["file_roots"]], Path(cache, "trees")
            roots, idle = export_all(fs, repos, others, top, trees)
            warnings += idle
        for pillar in pillars:
            check_out(pillar)
        envs = {env for pillar in pillars for env in pillar.pillar_dirs.values()}
        envs |= {repo.branch for repo in repos if repo.branch == "__env__"}
        return {
            "FileRoots": roots,
            "PillarEnvs": sorted(envs),
            "PillarDirs": [d for pillar in pillars for d in pillar.pillar_dirs],
            "Refs": {repo.get_cache_basehash(): refs_of(repo) for repo in repos},
            "Warnings": warnings,
        }


clones: "dict[str, str]" = {}  # this process's checkouts, each with its name in messages


def freeze(fetched: "dict[str, Any]") -> None:
    """Gives each clone of git pillar what fetch found, in place of its own fetch."""

    def filling(init_remotes: Any) -> Any:
        def init_and_fill(base: Any, *args: Any, **kwargs: Any) -> None:
            init_remotes(base, *args, **kwargs)
            for repo in base.remotes:
                if repo.get_cachedir() in clones:
                    continue
                found = fetched[repo.get_cache_basehash()]
                Path(repo.gitdir, "objects/info/alternates").write_text(
                    found["objects"]
                )
                Path(repo.gitdir, "packed-refs").write_text(found["refs"], "utf-8")
                name = f"{without_logins(repo.url)} {repo.get_checkout_target()}:"
                clones[repo.get_cachedir()] = clones[repo.get_linkdir()] = name

        return init_and_fill

    hooks.wrap("salt.utils.gitfs.GitPillar.init_remotes", filling)
    hooks.wrap("salt.utils.gitfs.GitProvider.fetch", lambda _: lambda _repo: None)


def named(message: str) -> str:
    """Gives the files of git pillar by their remote and branch."""
    for folder, name in clones.items():
        message = message.replace(folder + "/", name)
    return message
