"""The tools with their grades, the policy in force, and what it would do with a call."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request
from starlette.responses import Response

from signoff.approvals import suggestions
from signoff.console.explain import ExplainForm, answer
from signoff.console.pages import page
from signoff.guard import Guard
from signoff.model.tool import GradedTool
from signoff.pipeline.explanation import Explanation
from signoff.policy import DEFAULT_POLICY
from signoff.server.access import Operator, Reviewer, TheGuard
from signoff.server.identity import Identity
from signoff.server.service import service_of
from signoff.store import StoreUnavailable
from signoff_audit.errors import LogDamaged
from signoff_audit.queries import Query as LogQuery
from signoff_connectors.contract import RunContext
from signoff_connectors.errors import NotAllowed, NotFound, SignoffError

router = APIRouter()

PAGE = 100
_MOST_SUGGESTED = 500


async def _inventory(guard: Guard, who: Identity) -> tuple[list[GradedTool], dict[str, str]]:
    """Every tool by name, agents' own too, and why a connector could not be listed."""
    tools, failures = await guard.internals.inventory(RunContext(principal=who.principal))
    tools += await guard.internals.unlisted_tools(tools, failures, who.visible_tenant)
    return sorted(tools, key=lambda tool: tool.name), failures


@router.get("/tools")
async def tools_page(
    request: Request,
    who: Reviewer,
    guard: TheGuard,
    q: str = "",
    risk: str = "",
    skip: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    """Show the tools that match a search, with their grades."""
    tools, failures = await _inventory(guard, who)
    words = q.casefold().split()
    matching = [
        tool
        for tool in tools
        if risk in ("", tool.risk)
        and all(word in f"{tool.name} {tool.title or ''}".casefold() for word in words)
    ]
    return await page(
        request,
        who,
        "tools.html",
        tools=matching[skip : skip + PAGE],
        total=len(matching),
        failures=failures,
        q=q,
        risk=risk,
        skip=skip,
        next=skip + PAGE if skip + PAGE < len(matching) else None,
    )


@router.get("/tools/{name}")
async def tool_page(request: Request, who: Reviewer, guard: TheGuard, name: str) -> Response:
    """Show one tool. Raises `NotFound`."""
    tools, _ = await _inventory(guard, who)
    if tool := next((tool for tool in tools if tool.name == name), None):
        return await page(request, who, "tool.html", tool=tool)
    raise NotFound(f"No connector offers a tool named {name}, and no agent has called one lately")


@router.get("/policy")
async def policy_page(request: Request, who: Operator, tool: str = "") -> Response:
    """Show the policy in force, its findings and suggested rules, with the explain form."""
    # Suggesting reads much of the log, which someone who came to explain a call need not wait for.
    found = None if tool else await _suggestions(service_of(request).guard, who)
    return await _show_policy(request, who, ExplainForm(tool=tool), suggested=found)


async def _suggestions(guard: Guard, who: Identity) -> list[suggestions.Suggestion] | None:
    """Suggested rules quote the arguments of calls."""
    start = f"{suggestions.PERIOD_DAYS}d"
    query = LogQuery.model_validate({"tenant": who.readable_tenant, "start": start})
    rules = await guard.internals.rules()
    try:
        return await guard.internals.store.read(
            lambda db: suggestions.suggest(db, query, rules.policy, rules.overrides)
        )
    except LogDamaged:  # An event that cannot be read may be a denial.
        return None


@router.post("/policy")
async def explain(
    request: Request, who: Operator, guard: TheGuard, question: Annotated[ExplainForm, Form()]
) -> Response:
    """Show what the guard would do with the call in the form. Nothing runs."""
    try:
        ctx = question.context(who)
        explanation = await answer(guard, question, ctx)
    except (StoreUnavailable, NotAllowed):
        raise
    except SignoffError as error:
        return await _show_policy(request, who, question, mistake=str(error))
    return await _show_policy(request, who, question, explanation, assumed=ctx)


async def _show_policy(
    request: Request,
    who: Identity,
    question: ExplainForm,
    answer: Explanation | None = None,
    mistake: str | None = None,
    assumed: RunContext | None = None,
    suggested: list[suggestions.Suggestion] | None = None,
) -> Response:
    guard = service_of(request).guard
    policy = (await guard.internals.rules()).policy
    tools, _ = await _inventory(guard, who)
    return await page(
        request,
        who,
        "policy.html",
        422 if mistake else 200,
        policy=policy,
        is_default=policy.text == DEFAULT_POLICY and not guard.project.policy_file.exists(),
        faults=guard.internals.file_faults(),
        findings=await asyncio.to_thread(policy.check, tools),
        tools=tools[:_MOST_SUGGESTED],
        question=question,
        answer=answer,
        mistake=mistake,
        assumed=assumed,
        suggestions=suggested,
        suggestion_days=suggestions.PERIOD_DAYS,
        fewest_approvals=suggestions.FEWEST,
    )
