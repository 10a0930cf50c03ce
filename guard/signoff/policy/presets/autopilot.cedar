// Autopilot: every call runs, destructive ones too, and is logged. Use it to watch an agent, then
// try a stricter policy on what it did with `signoff policy replay NEW.cedar`.
//
// A call needs the least context.approvals, from 0 to 5, for which this file allows it:
// 0 runs it, 2 asks two different people, and if there is no such number it is blocked.
// After a change, run `signoff policy check`.

// A call still waits if its tool has confirmEach, its definition changed or it is past a limit.
@id("everything-runs")
permit (principal, action == Action::"call", resource);

// Who may approve. Keep other permits to Action::"call", or callers can approve themselves.
@id("approvers-clear-other-peoples-calls")
permit (principal in Role::"approver", action == Action::"approve", resource)
unless { principal == context.requester };
