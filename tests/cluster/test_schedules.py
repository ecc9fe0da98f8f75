"""`retrain` and `schedule`."""

from tests.cluster.harness import QUICK, SLOW, until

from fmixbert.tracking.registry import Registry


def test_retrain_and_a_schedule_share_one_record(cluster):
    stdout = cluster.start("retrain", QUICK).ends_with(0).stdout
    versions = Registry(cluster.name).versions()
    assert f"{cluster.name} version {max(versions)} is" in stdout
    assert "report.html" in stdout
    assert cluster.start("retrain", f"--json {QUICK}").json()["skipped"]

    before = len(cluster.runs())
    cluster.start("schedule", f"--cron '* * * * *' {QUICK}").ends_with(0)
    unchanged = until(lambda: cluster.runs()[before:], "a scheduled run")[0].run_id
    assert cluster.final_state(unchanged) == "SUCCEEDED"
    assert "as at the last retraining" in cluster.log(unchanged, "check-for-changes")
    assert Registry(cluster.name).versions() == versions


def test_a_replaced_schedule_lets_its_run_finish_and_does_not_overlap_it(cluster):
    def schedule(cron):
        return cluster.start("schedule", f"--json --cron '{cron}' {SLOW} --set seed=2").json()

    def runs_of(recurring):
        identifier = recurring["recurring_run_id"]
        return [run.run_id for run in cluster.runs() if run.recurring_run_id == identifier]

    versions = Registry(cluster.name).versions()
    first = schedule("* * * * *")
    training, *_ = until(lambda: runs_of(first), "a scheduled run")
    until(lambda: cluster.attempts(training, "ingest"), "its second step")
    second = schedule("0-59 * * * *")
    assert second["change"] == "updated"
    assert [one.status for one in cluster.schedules()].count("ENABLED") == 1
    overlapping, *_ = until(lambda: runs_of(second), "the new schedule's run")
    schedule("@yearly")  # Further runs would only slow the rest.
    assert cluster.final_state(overlapping) == "SUCCEEDED"
    assert "under way" in cluster.log(overlapping, "check-for-changes")
    if cluster.retries_every_loss:
        cluster.lose_both_kinds_of_pod(training)
    assert cluster.final_state(training) == "SUCCEEDED"
    assert len(Registry(cluster.name).versions()) == len(versions) + 1
