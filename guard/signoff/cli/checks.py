"""A check of a project from its files to its connectors. It runs no tool."""

import stat
import sys
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from signoff.base import clock
from signoff.base.text import counted, matches
from signoff.cli.resetting import lost_files
from signoff.config.auth import OidcSettings, is_loopback
from signoff.config.project import Project
from signoff.config.rule_files import MISSING, read_policy
from signoff.config.settings import read_settings
from signoff.followers import follower_status
from signoff.guard import Guard
from signoff.model.limits import Limit
from signoff.model.runs import Run
from signoff.model.tool import GradedTool
from signoff.pipeline.policy_cases import DescribedTool, ImaginedCall
from signoff.policy import Policy
from signoff.policy.rules import parse_rules
from signoff.server.claims import check_mapped_roles
from signoff.server.replicas import disagreements, live_replicas, this_replica
from signoff.server.tokens import Tokens
from signoff.state.copies import COPIED
from signoff.store import StoreUnavailable
from signoff.tools.own_files import servers_in_reach
from signoff_audit.clock_jumps import jump
from signoff_connectors.contract import Model, Risk
from signoff_connectors.errors import ConfigError, SignoffError, error_text
from signoff_connectors.files import suggestion
from signoff_connectors.mcp.connector import mcp_servers
from signoff_connectors.names import shortened
from signoff_overrides import Overrides, read_overrides

_EXPIRY_NOTICE = timedelta(days=7)
_MOST_NAMED = 5


class Finding(Model):
    """The result of one check."""

    check: str
    status: Literal["ok", "warning", "error"]
    message: str


def _ok(check: str, message: str) -> Finding:
    return Finding(check=check, status="ok", message=message)


def _warning(check: str, message: object) -> Finding:
    return Finding(check=check, status="warning", message=str(message))


def _error(check: str, message: object) -> Finding:
    return Finding(check=check, status="error", message=str(message))


async def examine(folder: Path) -> AsyncIterator[Finding]:
    """Each finding as it is made. Where one fault hides the later checks, they are left out."""
    if not folder.is_dir():
        yield _error("folder", f"There is no {folder.absolute()}. Run `signoff init`, or use --dir")
        return
    files = list(_files(Project(folder)))
    for finding in files:
        yield finding
    if any(finding.status == "error" for finding in files):
        return
    try:
        async with Guard(folder) as guard:
            yield _ok("database", f"{guard.internals.store.database.name} is up to date")
            for check in (_key, _database, _tools, _queue, _sign_in, _followers, _replicas):
                async for finding in check(guard):
                    yield finding
    except SignoffError as error:
        yield _error("database" if isinstance(error, StoreUnavailable) else "start", error)


def _files(project: Project) -> Iterator[Finding]:
    readers: list[tuple[str, Path, Callable[[Path], object]]] = [
        ("settings", project.settings_file, lambda _: read_settings(project)),
        ("policy", project.policy_file, read_policy),
        ("overrides", project.overrides_file, read_overrides),
    ]
    lost = lost_files(project)
    for check, file, read in readers:
        if file in lost:
            yield _error(check, f"{file} {MISSING}")
            continue
        if not (file.exists() or file.is_symlink()):
            yield _ok(check, f"There is no {file.name}, so the defaults apply")
            continue
        try:
            read(file)
        except ConfigError as error:
            yield _error(check, error)
        else:
            yield _ok(check, f"{file} is valid")


async def _key(guard: Guard) -> AsyncIterator[Finding]:
    if fault := guard.internals.log_fault:
        yield _error("log", fault)
    else:
        head = await guard.audit.checkpoint()
        yield _ok("log", f"Signed up to event {head.size - 1} with the key {head.verifier_key}")
    key = guard.internals.key_file
    for path, mode in ((guard.project.data, "700"), (key, "600")):
        if sys.platform != "win32" and path.stat().st_mode & stat.S_IRWXO:
            yield _warning("key", f"Other users can open {path}. Run `chmod {mode}` on it")


async def _database(guard: Guard) -> AsyncIterator[Finding]:
    now = clock.moment(clock.now())
    if ahead := await guard.internals.store.read(lambda db: jump(db, now)):
        index, reached = ahead
        yield _warning(
            "clock",
            f"The log's time jumps ahead of this clock at event {index}, and stands at"
            f" {clock.to_the_minute(reached)}. If this clock is right, events bear that time until"
            " then, and the true one as `clock`, which limits and retention go by",
        )
    if copied := [
        each.id for each in await guard.approvals.pending() if COPIED in (each.reason or "")
    ]:
        advice = "Check whether these ran before anyone approves them"
        yield _warning("queue", f"The database is a copy. {advice}: {_some(copied)}")


async def _tools(guard: Guard) -> AsyncIterator[Finding]:
    for reach in servers_in_reach(guard.project, guard.settings.mcp_servers):
        yield _warning("connectors", reach)
    tools, failures = await guard.internals.inventory(None)
    rules = await guard.internals.rules()
    for name, cause in failures.items():
        yield _error("connectors", f"{name} is not available: {cause}")
    for server in mcp_servers(guard.connectors):
        for fault in await server.check_lists():
            yield _warning("connectors", f"{server.name}: {fault}")
    for tool in tools:
        if (name := shortened(tool.name, guard.settings.door.max_tool_name)) != tool.name:
            yield _ok("door", f"{tool.name} is listed as {name}, to leave room for a prefix")
    for name, count in Counter(tool.connector for tool in tools).items():
        yield _ok("connectors", f"{name} lists {counted(count, 'tool')}")
    if ungraded := [tool.name for tool in tools if tool.risk == "ungraded"]:
        advice = "These count as destructive until `signoff overrides set` grades them"
        yield _warning("grades", f"{advice}: {_some(ungraded)}")
    for tool in tools:
        for name in tool.misdeclared():
            close = suggestion(name, tool.input_schema["properties"])
            fault = f'{tool.name} has no parameter "{name}", so none of its calls is understood'
            yield _warning("overrides", f"{fault}.{close}")
    if _lets_data_out(rules.policy):
        yield _warning(
            "policy",
            "An agent that has read a stranger's text or a secret may fetch any address unasked."
            " Add the default policy's rule on resource.chooses_host, addresses-can-carry-data-out",
        )
    if failures:
        yield _warning("names", "Names in the files are checked once every connector answers")
        return
    for found in rules.policy.check(tools, guard.settings):
        yield Finding(check="policy", status=found.severity, message=str(found))
    known = [*(tool.name for tool in tools), *await guard.internals.logged_tools()]
    for unmatched in rules.overrides.unmatched(known):
        yield _warning("overrides", unmatched)
    for number, limit in enumerate(guard.settings.limits):
        for fault in _limit_faults(limit, tools):
            yield _warning("limits", f"limits.{number} ({limit}) {fault}")


def _lets_data_out(policy: Policy) -> bool:
    """Whether a policy that holds some calls lacks the rule on `chooses_host`."""

    def runs(risk: Risk) -> bool:
        tool = DescribedTool(risk=risk, input_schema={"properties": {"url": {}}})
        call = ImaginedCall(tool="any_tool", run=Run(untrusted=True, secrets=True))
        request = call.request(tool.graded(call.tool, Overrides()), clock.now())
        return policy.judge(request).approvals == 0

    return runs("read") and not runs("destructive")


def _limit_faults(limit: Limit, tools: Sequence[GradedTool]) -> Iterator[str]:
    names = [tool.name for tool in tools]
    for pattern in limit.tools:
        if not any(matches(name, pattern) for name in names):
            yield f'names "{pattern}", which matches no tool.{suggestion(pattern, names)}'
    argument = (limit.sum or "facts").partition(".")[0]
    for tool in filter(limit.covers, tools):
        declared = tool.input_schema.get("properties")
        if argument != "facts" and isinstance(declared, dict) and argument not in declared:
            yield f'sums "{argument}", which {tool.name} lacks.{suggestion(argument, declared)}'


async def _queue(guard: Guard) -> AsyncIterator[Finding]:
    for freeze in await guard.freezes.list():
        yield _warning("queue", f"{freeze.by} has frozen {freeze}. `signoff unfreeze` lifts that")
    if unknown := (await guard.approvals.counts())["unknown"]:
        advice = "See `signoff approvals list --state unknown`"
        yield _warning("queue", f"Calls with an unknown outcome: {unknown}. {advice}")
    if changed := [change.tool for change in await guard.pins.changes()]:
        yield _warning("pins", f"New or changed, so every call asks: {_some(changed)}")


async def _sign_in(guard: Guard) -> AsyncIterator[Finding]:
    soon = clock.moment(clock.now()) + _EXPIRY_NOTICE
    for token in await Tokens(guard).list():
        is_long_lived = token.expires_at - token.created_at > _EXPIRY_NOTICE
        if token.state == "live" and is_long_lived and token.expires_at < soon:
            when = clock.to_the_minute(token.expires_at)
            yield _warning("sign-in", f"Token {token.id} of {token.subject} expires at {when}")
    auth = guard.settings.auth
    try:
        url = urlsplit(auth.public_url() or "")
        auth.scrape_token()
        check_mapped_roles(guard.project, guard.settings)
        if url.scheme == "http" and not is_loopback(url.hostname or ""):
            yield _warning("sign-in", "auth.url is not https, so credentials travel unencrypted")
        if auth.oidc:
            yield await _provider(auth.oidc)
        if oauth := guard.settings.door.oauth:
            from signoff.door.oauth import Verifier

            issuer = Verifier(oauth, auth.public_url(), auth.oidc).issuer
            yield _ok("sign-in", f"The door is set up for the tokens of {issuer}")
    except ConfigError as error:
        yield _error("sign-in", error)


async def _provider(settings: OidcSettings) -> Finding:
    from signoff.server.oidc import FAILURES, Provider

    try:
        issuer = (await Provider(settings).metadata())["issuer"]
    except FAILURES as error:
        cause = error_text(error)
        return _error("sign-in", f"auth.oidc.issuer cannot be used: {cause}")
    return _ok("sign-in", f"The provider {issuer} answers")


async def _followers(guard: Guard) -> AsyncIterator[Finding]:
    for each in await follower_status(guard):
        lag = f"Events behind: {each.lag} ({each.lag_seconds:.0f} s)"
        if each.failures:
            yield _error("notify", f"{each.name} cannot deliver. {lag}. {each.last_error}")
        elif each.refused:
            yield _error(
                "notify", f"{each.name} has refused messages: {each.refused}. {each.last_error}"
            )
        elif each.state == "stopped":
            advice = "It delivers only while `signoff serve` or `run_followers` runs"
            yield _warning("notify", f"{each.name} is stopped. {lag}. {advice}")
        else:
            yield _ok("notify", f"{each.name} is running. {lag}")
    if not guard.settings.notify.notices:
        return
    if not guard.settings.auth.url:
        yield _warning("notify", "Set auth.url, so that notices link to an address people reach")
    listed, _ = await guard.internals.inventory(None)
    tools = [*listed, *(await guard.internals.logged_tools()).values()]
    policy = (await guard.internals.rules()).policy
    rules = parse_rules(policy.text, policy.source)
    longest = max([guard.settings.approval_expiry, *(r.expires for r in rules if r.expires)])
    known = {
        "tool": [tool.name for tool in tools],
        "toolkit": [tool.toolkit for tool in tools],
        "policy": [rule.id for rule in rules],
    }
    for doubt in guard.settings.notify.doubts(known, longest):
        yield _warning("notify", doubt)


async def _replicas(guard: Guard) -> AsyncIterator[Finding]:
    if not (replicas := await live_replicas(guard)):
        return
    here, split = await this_replica(guard), disagreements(replicas)
    if split:
        yield _error("replicas", f"The replicas run different versions of {' and '.join(split)}")
    else:
        yield _ok("replicas", f"{len(replicas)} running: {_some([r.name for r in replicas])}")
    for replica in replicas:
        if files := disagreements([here, replica]):
            advice = " It reads guard.json only at start" if "guard.json" in files else ""
            other = f"runs another {' and '.join(files)} than this folder holds."
            yield _warning("replicas", f"{replica.name} {other}{advice}")
        for file in replica.broken_files:
            yield _error("replicas", f"{replica.name} could not reload {file}, and runs an old one")


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
